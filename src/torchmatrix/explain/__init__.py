"""Read logs as people paste them, and find the known failures in them."""
