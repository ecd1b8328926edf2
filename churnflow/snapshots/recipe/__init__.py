"""The recipe: the YAML that describes the tables and the label."""
