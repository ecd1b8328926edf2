"""From a log, or from the tables of a company, to one row for each customer and cutoff."""
