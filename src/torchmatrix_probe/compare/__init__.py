"""Records the numbers that a project computes, inside its own processes, for `check` to compare."""
