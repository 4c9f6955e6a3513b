"""What becomes of a project's uses of other packages on another stack."""
