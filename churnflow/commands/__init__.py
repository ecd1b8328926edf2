"""One file a command: read, compute, report, track."""
