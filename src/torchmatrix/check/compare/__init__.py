"""Compares the numbers that a project computes on two stacks, from the probe's recordings."""
