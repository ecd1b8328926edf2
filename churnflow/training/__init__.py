"""The search, the choice of a model, and its test on the holdout."""
