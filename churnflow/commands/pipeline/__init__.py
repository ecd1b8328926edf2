"""`pipeline`: the other commands in the order of a period's work, with a journal between runs."""

from churnflow.commands.pipeline.command import pipeline_command

__all__ = ["pipeline_command"]
