"""Cases and known failures as data, read from their source."""
