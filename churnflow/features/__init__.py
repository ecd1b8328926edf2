"""From a transaction log to a customer table, as of each cutoff."""
