"""Opening a model by a URI of any kind."""

from churnflow.tracking.folders import LoggedModel, read_folder, unpinned
from churnflow.tracking.locations import local_path


def open_model(uri: str) -> LoggedModel:
    """Return the model in a folder, in the store or at a remote address."""
    root, digest = unpinned(uri)
    if folder := local_path(root):
        return read_folder(folder, root).checked(digest)
    # Importing MLflow takes seconds, which is most of a small `score`.
    from churnflow.tracking.models import open_remote

    return open_remote(uri)
