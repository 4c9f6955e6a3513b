"""Verdicts with their locks and host: the format, its storage and what it amounts to."""
