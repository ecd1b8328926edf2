"""Churn and next-product models from a raw customer export, with the evidence in MLflow."""

__version__ = "0.1.0"
