"""A first recipe for some tables. A name suggests what a column is, and its values must agree."""
