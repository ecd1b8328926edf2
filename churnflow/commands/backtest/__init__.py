"""`backtest`: the pipeline's own code, replayed over past periods in a scratch folder."""

from churnflow.commands.backtest.command import backtest_command

__all__ = ["backtest_command"]
