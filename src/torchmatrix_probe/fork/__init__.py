"""Fork cases from servers that have already imported torch."""
