"""Figures and one HTML page from a result."""
