"""URLs of object storage, and the client for each. obstore retries, pages and signs."""

import os
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rollscope.errors import UsageError, listing

if TYPE_CHECKING:
    from obstore.store import ObjectStore

SCHEMES = ("s3", "s3a", "gs", "az")
# A Path has lost the second slash.
_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+):/+([^/]*)/*(.*?)/*", re.DOTALL)


@dataclass(frozen=True, order=True)
class BucketUrl:
    """An object, or the prefix that stands for a folder."""

    scheme: str
    bucket: str
    # With no slash at either end. It is empty for the whole bucket.
    key: str

    def __str__(self) -> str:
        return f"{self.scheme}://{self.bucket}/{self.key}".removesuffix("/")

    def __truediv__(self, name: str) -> "BucketUrl":
        return BucketUrl(self.scheme, self.bucket, f"{self.key}/{name}".removeprefix("/"))

    def client(self) -> "ObjectStore":
        """For the whole bucket. It takes its endpoint and its credentials from the environment."""
        from obstore.store import from_url

        return from_url(f"{self.scheme}://{self.bucket}", client_options={"allow_http": True})


def bucket_url(path: str | os.PathLike[str]) -> BucketUrl | None:
    """None for a path on this machine."""
    match = _URL.fullmatch(os.fspath(path))
    if not match:
        return None
    scheme, bucket, key = match.groups()
    if scheme.lower() not in SCHEMES:
        known = listing(f"{each}://" for each in SCHEMES)
        raise UsageError(f"rollscope does not read {scheme}:// URLs, only {known}. Download the files first.")
    if "@" in bucket or ":" in bucket or not bucket:  # It is not repeated, since it may have a secret.
        raise UsageError(
            f"Write a URL as {scheme}://BUCKET/FOLDER. Credentials and the endpoint come from the environment."
        )
    return BucketUrl(scheme.lower(), bucket, key)
