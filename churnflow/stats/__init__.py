"""Paired tests."""
