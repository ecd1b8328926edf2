"""From a transaction log to one row a customer and cutoff."""

from churnflow.data.snapshot.table import Snapshot, take_snapshot

__all__ = ["Snapshot", "take_snapshot"]
