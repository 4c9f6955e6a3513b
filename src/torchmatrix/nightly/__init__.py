"""Run the matrix every night: set a repository up, submit to Slurm, merge shards, keep history."""
