"""A bucket on S3, or on a server that speaks its protocol.

Only boto3 looks for credentials, the endpoint and the region, as it does for MLflow's artifacts.
Arrow and `deltalake` are told what it found, since each would search in a way of its own.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import boto3
import pyarrow as pa
from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from pyarrow.fs import FileSystem, S3FileSystem

from churnflow.errors import InputError, StorageError, UnconfirmedWriteError
from churnflow.io.formats import damaged
from churnflow.io.lake.store import Store
from churnflow.options.source import Place, S3Path
from churnflow.redaction import HIDDEN, without_secrets

CONNECT_SECONDS, SILENT_SECONDS = 10, 60
FAILURES = (OSError, Boto3Error, BotoCoreError, ClientError)


class Bucket(Store):
    is_remote = True

    def __init__(self, name: str) -> None:
        self.name = name
        self._secrets: set[str] = set()
        with self.reporting(S3Path(f"s3://{name}"), "reach"):
            self._session = boto3.Session()
            if self._session.get_credentials() is None:
                raise InputError(
                    f"s3://{name} needs credentials, and none were found. Set AWS_PROFILE, or "
                    "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
                )
            self._credentials()  # so that `cause` knows them from the first request on
            self._client = self._client_in(None)
            if (region := self._region()) != self._client.meta.region_name:
                self._client = self._client_in(region)

    def arrow(self) -> FileSystem:
        meta = self._client.meta
        return _file_system(self._credentials(), meta.endpoint_url, meta.region_name)

    def key(self, place: Place) -> str:
        return str(place).removeprefix("s3://")

    @contextmanager
    def reporting(self, place: Place, action: str = "read") -> Iterator[None]:
        try:
            yield
        except pa.ArrowInvalid as error:
            raise damaged(str(place), self.cause(error)) from None
        except FAILURES as error:
            raise StorageError(
                f"Cannot {action} {place} ({self.cause(error)}). Check the connection, and that "
                "your credentials have the permission."
            ) from None

    def cause(self, error: Exception) -> str:
        # A server's own answer, in XML, may quote the whole signed request.
        text = super().cause(error).partition("<")[0].rstrip(": ")
        for secret in self._secrets:
            text = text.replace(secret, HIDDEN)
        return without_secrets(text)

    def delta_options(self) -> dict[str, str]:
        credentials, meta = self._credentials(), self._client.meta
        options = {
            "AWS_ACCESS_KEY_ID": credentials.access_key,
            "AWS_SECRET_ACCESS_KEY": credentials.secret_key,
            "AWS_SESSION_TOKEN": credentials.token,
            "AWS_REGION": meta.region_name,
            "AWS_ENDPOINT_URL": meta.endpoint_url,
            "AWS_ALLOW_HTTP": str(meta.endpoint_url.startswith("http:")).lower(),
        }
        return {name: value for name, value in options.items() if value}

    def download(self, file: S3Path, target: Path) -> None:
        with self.reporting(file):
            self._client.download_file(self.name, file.key, str(target))

    def upload(self, source: Path, file: S3Path) -> None:
        """Replace an object all at once. Arrow would publish an interrupted upload's first part."""
        with source.open("rb") as content, self.reporting(file, "write"):
            try:
                self._client.upload_fileobj(content, self.name, file.key)
            except FAILURES as error:
                if _is_refusal(error):
                    raise
                raise UnconfirmedWriteError(f"Cannot write {file} ({self.cause(error)}).") from None

    def check_writable(self, file: S3Path) -> None:
        """Begin an upload and give it up, which takes the permission and changes nothing."""
        target = {"Bucket": self.name, "Key": file.key}
        with self.reporting(file, "write"):
            upload = self._client.create_multipart_upload(**target)
            with suppress(ClientError):  # that is another permission, and the upload holds no byte
                self._client.abort_multipart_upload(**target, UploadId=upload["UploadId"])

    def _credentials(self) -> Any:
        """Ask each time, since a role's credentials may expire during a long command."""
        credentials = self._session.get_credentials().get_frozen_credentials()
        self._secrets = self._secrets | {each for each in credentials if each}
        return credentials

    def _region(self) -> str | None:
        """Arrow follows no redirect to the bucket's region, so ask the endpoint for it."""
        try:
            answer = self._client.head_bucket(Bucket=self.name)
        except ClientError as error:
            answer = error.response  # A refusal names it too, and a folder may still be allowed.
        if answer["ResponseMetadata"]["HTTPStatusCode"] == 404:
            raise InputError(f"The bucket s3://{self.name} does not exist. Check its name.")
        region: str | None = answer["ResponseMetadata"]["HTTPHeaders"].get("x-amz-bucket-region")
        return region

    def _client_in(self, region: str | None) -> Any:
        return self._session.client("s3", region, config=Config(connect_timeout=CONNECT_SECONDS))


def _is_refusal(error: Exception) -> bool:
    """Whether the server said no to the first attempt. Before a retry, one may have arrived."""
    answer = error.response["ResponseMetadata"] if isinstance(error, ClientError) else {}
    return answer.get("HTTPStatusCode", 500) < 500 and not answer.get("RetryAttempts")


@lru_cache(maxsize=4)
def _file_system(credentials: Any, endpoint: str, region: str) -> FileSystem:
    return S3FileSystem(
        access_key=credentials.access_key,
        secret_key=credentials.secret_key,
        session_token=credentials.token,
        endpoint_override=endpoint,
        region=region,
        connect_timeout=CONNECT_SECONDS,
        request_timeout=SILENT_SECONDS,
    )
