"""Find what a project's code uses of other packages. It is parsed, and never run."""
