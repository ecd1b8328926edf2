"""Reading and writing tables. No cell is given a type here."""
