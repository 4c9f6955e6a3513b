"""What is asked for: matrix.yaml, read into stacks."""
