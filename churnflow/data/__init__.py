"""From a customer file to a typed table."""
