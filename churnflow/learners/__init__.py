"""scikit-learn estimators that take numbers, categories and missing values."""
