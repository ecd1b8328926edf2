"""What was known of each customer on the morning of a cutoff."""
