"""`ui`: a light MLflow UI on loopback, and the link to the newest study."""

import socket

from churnflow.commands.result import CommandResult
from churnflow.errors import InputError
from churnflow.options.ui import UiOptions
from churnflow.progress import Progress
from churnflow.tracking.store import open_store
from churnflow.tracking.ui import has_own_ui, remember_port, start_ui
from churnflow.tracking.views import newest_view


def ui_command(options: UiOptions, progress: Progress) -> CommandResult:
    with open_store() as client:
        link = newest_view(client, options.port)
    fields, links = {"link": link}, {"Open": link}
    if has_own_ui():
        return CommandResult(fields, "The tracking server has a UI of its own.", links=links)
    try:
        socket.create_server(("127.0.0.1", options.port)).close()
    except OSError as error:
        raise InputError(f"Port {options.port} is taken ({error}). Give another --port.") from error
    remember_port(options.port)
    summary = "The MLflow UI answers in a few seconds. Ctrl-C stops it."
    return CommandResult(fields, summary, links=links, process=start_ui(options.port))
