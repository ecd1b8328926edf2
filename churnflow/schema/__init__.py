"""Typing a table's columns, and holding later tables to those types."""
