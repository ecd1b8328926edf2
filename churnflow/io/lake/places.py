"""The store that a place is in."""

from pathlib import Path
from typing import TYPE_CHECKING

from churnflow.errors import InputError
from churnflow.io.lake.pinning import pinned
from churnflow.io.lake.store import Store
from churnflow.options.source import Place, S3Path

if TYPE_CHECKING:
    from churnflow.io.lake.s3 import Bucket


def store_of(place: Place) -> Store:
    return Store() if isinstance(place, Path) else bucket_of(place)


def bucket_of(place: S3Path) -> "Bucket":
    try:
        from churnflow.io.lake.s3 import Bucket
    except ImportError:
        raise InputError(f"{place} needs boto3: install churnflow's 's3' extra.") from None
    return pinned(Bucket, place.bucket)
