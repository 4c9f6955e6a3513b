"""Measure the grid: which releases work with which torch. See docs/grid.md."""
