"""How retention stands, counted from a company's tables with no model."""
