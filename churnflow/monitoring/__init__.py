"""A model in use: drift in its input, and its performance on later outcomes."""
