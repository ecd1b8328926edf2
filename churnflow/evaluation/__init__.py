"""Folds, the runner, its cache, and the comparison of what it returns."""
