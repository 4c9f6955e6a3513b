"""Find the release at which a verdict changes."""
