"""Image files in an S3 bucket, for workers that share no disk with the web server."""

import errno
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile
from types import SimpleNamespace
from typing import Any

from django.core.files.base import File

from study.errors import UserError
from study.media.storage import Unavailable

try:
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError
    from storages.backends.s3 import S3Storage
except ImportError:
    raise UserError("DIPTYCH_S3_BUCKET needs Diptych's s3 extra. Install it: pip install '.[s3]'") from None

IN_MEMORY_BYTES = 16 * 2**20


class Bucket(S3Storage):
    """django-storages' backend, made fit for raters: it reads in one request, not three, and soon gives up."""

    def __init__(self, **options: Any) -> None:
        config = Config(
            connect_timeout=3,
            read_timeout=15,
            retries={"mode": "standard", "total_max_attempts": 2},
            max_pool_connections=64,
            # Many S3-compatible servers reject the checksums that boto3 adds by default.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        super().__init__(client_config=config, **options)
        # Threads share one client, which is safe, where each would otherwise load its own.
        self._connections = SimpleNamespace()
        self._connecting = threading.Lock()

    @property
    def connection(self) -> Any:
        with self._connecting:
            return super().connection

    def _open(self, name: str, mode: str = "rb") -> File:
        copy = SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115 - the caller closes it
        with self._explained(name):
            stored = self.connection.meta.client.get_object(Bucket=self.bucket_name, Key=name)
            for chunk in stored["Body"].iter_chunks(2**20):
                copy.write(chunk)
        copy.seek(0)
        return File(copy, name)

    def _save(self, name: str, content: File) -> str:
        with self._explained(name):
            return super()._save(name, content)

    def delete(self, name: str) -> None:
        with self._explained(name):
            super().delete(name)

    @contextmanager
    def _explained(self, name: str) -> Iterator[None]:
        try:
            yield
        except (BotoCoreError, ClientError) as error:
            if isinstance(error, ClientError) and error.response["Error"].get("Code") == "NoSuchKey":
                raise FileNotFoundError(
                    errno.ENOENT, f"No such file in the bucket “{self.bucket_name}”", name
                ) from None
            raise Unavailable(errno.EIO, f"The bucket “{self.bucket_name}” cannot be used: {error}") from None
