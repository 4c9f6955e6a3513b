"""Runs made readable. Nothing here starts a process."""
