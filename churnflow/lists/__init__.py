"""Call lists: their columns, control groups and exclusions, and the history of whom they called."""
