"""One file a command: read, study, report, track."""
