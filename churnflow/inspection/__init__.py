"""Which columns a model's predictions rest on."""
