"""Read a user's project: its pins and its code. Nothing here runs it."""
