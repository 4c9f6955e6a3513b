"""What is wrong with an environment, its host or its ranks, and how to mend it."""
