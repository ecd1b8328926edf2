"""Every option, declared once. Flags, config files and the MLproject file all follow these."""
