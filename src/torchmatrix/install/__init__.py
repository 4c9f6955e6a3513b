"""From a stack to an environment on disk."""
