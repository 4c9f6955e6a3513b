"""Run cases in supervised processes, and give each its verdict."""
