"""Stacks resolved to exact files."""
