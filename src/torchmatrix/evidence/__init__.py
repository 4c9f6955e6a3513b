"""What the catalogue and the published runs say of given versions. Starts no process."""
