"""Whom to call, and what that earns."""
