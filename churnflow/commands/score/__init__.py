"""`score`: a ranked list from a raw file."""

from churnflow.commands.score.command import score_command

__all__ = ["score_command"]
