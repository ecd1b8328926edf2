"""Opening a model by a URI of any kind."""

from churnflow.tracking.folders import LoggedModel, read_local, unpinned
from churnflow.tracking.locations import local_path


def open_model(uri: str) -> LoggedModel:
    """The model at a URI of any kind."""
    root, digest = unpinned(uri)
    if folder := local_path(root):
        return read_local(folder, root).checked(digest)
    from churnflow.tracking.models import open_remote

    return open_remote(uri)
