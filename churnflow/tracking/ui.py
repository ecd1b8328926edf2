"""A light MLflow UI on loopback, and the address at which the store's UI is found."""

import atexit
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from subprocess import Popen

from churnflow.evaluation.cache import cache_folder, make_private
from churnflow.redaction import without_secrets
from churnflow.tracking.store import is_server, registry_uri, tracking_uri

DEFAULT_PORT = 5000


def has_own_ui() -> bool:
    return is_server(tracking_uri())


def start_ui(port: int) -> Popen[bytes]:
    """Start MLflow's UI, to end with this process. One worker and no job runners keep it light."""
    command = [sys.executable, "-m", "mlflow", "ui", "--host", "127.0.0.1", "--port", str(port)]
    command += ["--workers", "1", "--uvicorn-opts=--log-level=warning"]
    settings = {
        "MLFLOW_BACKEND_STORE_URI": tracking_uri(),
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    if not is_server(registry_uri()):
        settings["MLFLOW_REGISTRY_STORE_URI"] = registry_uri()
    process = Popen(command, env=os.environ | settings)
    atexit.register(process.terminate)
    return process


def ui_address(port: int | None = None) -> str:
    if has_own_ui():
        return without_secrets(tracking_uri(), tracking_uri()).rstrip("/")
    return f"http://127.0.0.1:{port or last_port()}"


def labelled_links(views: Mapping[str, str]) -> dict[str, str]:
    """Label the links of views for the terminal. The first says how to start the UI."""
    first, *others = views
    port = "" if last_port() == DEFAULT_PORT else f" --port {last_port()}"
    hint = "" if has_own_ui() else f", once `churnflow ui{port}` runs"
    labels = [first.capitalize() + hint, *map(str.capitalize, others)]
    return dict(zip(labels, views.values(), strict=True))


def remember_port(port: int) -> None:
    """Keep the port for the links that later commands print."""
    with suppress(OSError):  # the UI is of use without that
        make_private(cache_folder())
        _port_file().write_text(str(port))


def last_port() -> int:
    """Return the port at which `ui` last showed this store."""
    with suppress(OSError, ValueError):
        return int(_port_file().read_text())
    return DEFAULT_PORT


def _port_file() -> Path:
    return cache_folder() / f"{blake2b(tracking_uri().encode(), digest_size=8).hexdigest()}.port"
