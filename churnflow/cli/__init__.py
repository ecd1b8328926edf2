"""The command line: parsing, progress and exit codes."""

import gc
import io
import os
import signal
import sys
from types import FrameType
from typing import NoReturn

from churnflow.cli.app import FAILED, INTERRUPTED, build_app
from churnflow.cli.arguments import plain_flags

COLLECT_EVERY = 50_000
"""New objects between collections. Imports make millions, and Python's default is 700."""

REUSED_BYTES = 33_000_000
"""Once glibc has freed a block, of up to 32 MiB, it keeps smaller ones for the next array."""


def main() -> None:
    gc.set_threshold(COLLECT_EVERY)
    bytes(REUSED_BYTES)  # or each chunk's arrays would come from the system anew, page by page
    signal.signal(signal.SIGTERM, _interrupt)  # a scheduler's stop cleans up as Ctrl-C does
    os.environ.setdefault("MLFLOW_DISABLE_AGENT_HINT", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a pipe's encoding may lack a letter
    try:
        arguments = plain_flags(sys.argv[1:])
        build_app(arguments)(arguments, prog_name="churnflow")
    except SystemExit as leaving:
        if leaving.code in (FAILED, INTERRUPTED):
            # Worker threads may be deep in a kernel, which a normal exit would have to wait for.
            os._exit(leaving.code)
        gc.freeze()  # or the exit goes through every object several times
        raise


def _interrupt(number: int, frame: FrameType | None) -> NoReturn:
    raise KeyboardInterrupt
