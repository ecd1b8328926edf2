"""Which candidates to compare, and which questions to answer."""
