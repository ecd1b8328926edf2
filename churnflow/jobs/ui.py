"""`ui`: a light MLflow UI on loopback, and the link to the newest leaderboard."""

import socket
from functools import partial

from churnflow.errors import InputError
from churnflow.evaluation.progress import Progress
from churnflow.jobs.answer import Answer
from churnflow.options.registry import UiOptions
from churnflow.tracking.store import open_store
from churnflow.tracking.views import become_ui, has_own_ui, newest_leaderboard


def ui_job(options: UiOptions, progress: Progress) -> Answer:
    with open_store() as client:
        link = newest_leaderboard(client, options.port)
    fields, pointers = {"link": link}, {"Open": link}
    if has_own_ui():
        return Answer(fields, "The tracking server has a UI of its own.", pointers=pointers)
    try:
        socket.create_server(("127.0.0.1", options.port)).close()
    except OSError as error:
        raise InputError(f"Port {options.port} is taken ({error}). Give another --port.") from error
    summary = "The MLflow UI answers in a few seconds. Ctrl-C stops it."
    return Answer(fields, summary, pointers=pointers, then=partial(become_ui, options.port))
