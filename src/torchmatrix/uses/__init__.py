"""What becomes of a project's uses of other packages on one stack, for `run` and `check`."""
