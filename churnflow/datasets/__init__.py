"""Generated data, for the demos and the tutorial."""

from churnflow.datasets.subscribers import demo_subscribers
from churnflow.datasets.tables import demo_customers, demo_purchases

__all__ = ["demo_customers", "demo_purchases", "demo_subscribers"]
