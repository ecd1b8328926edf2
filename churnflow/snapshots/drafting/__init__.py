"""A recipe, guessed from the names, keys and values of some tables. `draft.py` has the steps.

The words that it goes by are all in `vocabulary.py`.
"""
