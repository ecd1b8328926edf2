"""What a list says to do with the predictions: whom to call, or which products to name."""
