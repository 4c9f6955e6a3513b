"""Facts about published packages, and the indexes that they come from."""
