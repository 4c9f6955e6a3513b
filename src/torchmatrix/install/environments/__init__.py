"""Locks installed on disk, and interpreters that the user already has."""
