"""From a log or a company's tables to a customer table, as of each cutoff."""
