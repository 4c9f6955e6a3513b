"""Measure the cases on each stack, and record the run."""
