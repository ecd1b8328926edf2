"""The tables of a recipe, read into DuckDB and joined to the customers."""
