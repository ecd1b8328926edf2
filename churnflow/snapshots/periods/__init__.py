"""The days that the data covers, and the cutoffs among them."""
