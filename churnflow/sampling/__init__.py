"""Under-samplers."""
