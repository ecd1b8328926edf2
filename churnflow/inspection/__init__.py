"""Who leaves and why: groups, drivers, reasons, segments, and signs of a leak."""
