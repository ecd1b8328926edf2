"""A first recipe for some tables, guessed from their keys and dates."""
