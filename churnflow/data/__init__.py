"""From a raw table to an audited dataset."""
