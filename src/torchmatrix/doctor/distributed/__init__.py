"""doctor --distributed: take a job's ranks through a rendezvous, a barrier and an all-reduce."""
