"""Who is a customer at each cutoff, and what became of them."""
