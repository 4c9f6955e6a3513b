"""The cases to run, and the choice among them."""
