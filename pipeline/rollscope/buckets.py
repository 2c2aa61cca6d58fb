"""URLs of object storage, and the client for each. obstore retries, pages and signs."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from rollscope.errors import RollscopeError, UsageError, import_extra, listing

if TYPE_CHECKING:
    from obstore.store import ObjectStore, RetryConfig

SCHEMES = ("s3", "s3a", "gs", "az")
# A Path has lost the second slash.
_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+):/+([^/]*)/*(.*?)/*", re.DOTALL)
# The variables from which a client takes its settings.
_SETTINGS = ("AWS_", "GOOGLE_", "AZURE_")
# A request that times out is tried once more, and one that is throttled or refused for about a quarter of a minute.
_TIMEOUT = "20s"
RETRIES: "RetryConfig" = {
    "max_retries": 10,
    "retry_timeout": timedelta(seconds=25),
    "backoff": {"init_backoff": timedelta(milliseconds=200), "max_backoff": timedelta(seconds=4), "base": 3},
}
# A request to delete succeeds as a whole, and has a code for each key that is denied.
_DENIED = "status code: 40[13]|code: AccessDenied"
_OTHER_REGION = "incorrectly configured region|AuthorizationHeaderMalformed"
_UNSUPPORTED = "status code: (405|501)"
_UNAVAILABLE = f"NoSuchBucket|{_DENIED}"
# A range is invalid if the object has just shrunk, and a part if its upload was cut off. Neither need happen again.
_LASTING = f"{_OTHER_REGION}|{_UNSUPPORTED}|ExpiredToken|<Code>Invalid(?!Range|Part)"
# What an error of obstore's says, and what to tell the user. The first that fits is taken.
_PROBLEMS = {
    "NoSuchBucket": "there is no such bucket. Check its name, and AWS_ENDPOINT_URL.",
    _OTHER_REGION: "the bucket is in another region. Set AWS_REGION.",
    "ExpiredToken": "the credentials have expired. Renew them, and run the command again.",
    _DENIED: (
        "access is denied. Check AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and what they may do. "
        "For a public bucket, set AWS_SKIP_SIGNATURE=true."
    ),
    _UNSUPPORTED: (
        "the server does not support this request. Check AWS_ENDPOINT_URL. Writing to a store needs conditional puts; "
        "without them, write to a local store and copy that into the bucket."
    ),
    "status code: (429|503)": "the server kept asking to slow down. Try again later, or with fewer --threads.",
    "HTTP error": (
        "the server cannot be reached, or stopped answering. Check the network and AWS_ENDPOINT_URL. "
        "On a slow line, set AWS_TIMEOUT=2m."
    ),
    "Could not parse path|empty path segment|illegal character": (
        "a key there has '//', a part that is '.' or '..', or a control character. Rename that object."
    ),
}


class BucketError(RollscopeError):
    """A request to object storage failed. It is no OSError, which a reader would take for a damaged file."""


class LastingError(BucketError):
    """Asking again will not help, until the user has changed the settings, the credentials or the server."""


class UnavailableError(LastingError):
    """The server answered, and either has no such bucket or denies access."""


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
        settings = tuple((name, os.environ[name]) for name in os.environ if name.startswith(_SETTINGS))
        return _client(self.scheme, self.bucket, settings, os.getpid())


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


@contextmanager
def reaching(url: BucketUrl) -> Iterator[None]:
    """Turns a failed request into a BucketError, with the URL and a remedy.

    A missing object stays a FileNotFoundError, and a condition that fails stays obstore's AlreadyExistsError or
    PreconditionError. No error repeats the server's answer, which can quote the key's id and the session token.
    """
    from obstore.exceptions import AlreadyExistsError, BaseError, PreconditionError

    try:
        yield
    except (AlreadyExistsError, PreconditionError) as error:
        raise type(error)(f"{url} is not as the request expected") from None
    except (BaseError, FileNotFoundError) as error:
        if isinstance(error, FileNotFoundError) and "NoSuchBucket" not in str(error):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(url)) from None
        raise _kind(error)(f"{url}: {_problem(error)}") from None


def _kind(error: Exception) -> type[BucketError]:
    if re.search(_UNAVAILABLE, str(error)):
        return UnavailableError
    return LastingError if re.search(_LASTING, str(error)) else BucketError


def _problem(error: Exception) -> str:
    for sign, problem in _PROBLEMS.items():
        if re.search(sign, str(error)):
            return problem
    status_and_code = re.findall(r"(?<=status code: )\d+|(?<=<Code>)\w+", str(error))
    reason = " ".join(status_and_code[:2]) or type(error).__name__
    return f"the request failed ({reason}). Check the credentials and AWS_ENDPOINT_URL, and run the command again."


@lru_cache(maxsize=32)
def _client(scheme: str, bucket: str, _settings: object, _process: int) -> "ObjectStore":
    """The last two arguments only tell clients apart. A forked process cannot use its parent's connections."""
    from obstore.store import from_url

    options: Any = {"allow_http": True, "timeout": os.environ.get("AWS_TIMEOUT", _TIMEOUT)}
    settings = s3_settings(bucket) if scheme.startswith("s3") else {}
    client: ObjectStore = from_url(f"{scheme}://{bucket}", client_options=options, retry_config=RETRIES, **settings)
    return client


def s3_settings(bucket: str) -> dict[str, Any]:
    """What obstore does not find out by itself."""
    has_keys = os.environ.get("AWS_ACCESS_KEY_ID") or os.environ.get("AWS_SKIP_SIGNATURE") == "true"
    settings = {} if has_keys else _settings_by_boto3()
    endpoint = os.environ.get("AWS_ENDPOINT_URL") or settings.get("endpoint")
    if endpoint and not re.fullmatch(r"https?://[^\s@/]+(/\S*)?", endpoint):
        raise UsageError("Write AWS_ENDPOINT_URL as https://HOST or http://HOST:PORT, with no credentials in it.")
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or settings.get("region")
    if not (region or endpoint):
        from pyarrow.fs import resolve_s3_region

        try:
            region = resolve_s3_region(bucket)
        except OSError:
            raise LastingError(
                f"s3://{bucket}: its region cannot be found. Check its name, or set AWS_REGION."
            ) from None
    return {name: value for name, value in (settings | {"endpoint": endpoint, "region": region}).items() if value}


def _settings_by_boto3() -> dict[str, Any]:
    """boto3 knows profiles, single sign-on, web identity and instance roles. With none of them, no key is sent."""
    try:
        boto3 = import_extra("boto3", "aws")
    except UsageError as error:
        without = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_SKIP_SIGNATURE=true for a public bucket."
        raise UsageError(f"{without} Or use a profile or a role. {error}") from None
    from botocore.exceptions import BotoCoreError, ClientError
    from obstore.auth.boto3 import Boto3CredentialProvider

    try:
        session = boto3.Session()
        profile = session._session.get_scoped_config()
        settings = {"region": session.region_name, "endpoint": profile.get("endpoint_url")}
        if session.get_credentials() is None:
            return settings | {"skip_signature": True}
        # obstore asks again five minutes before the end, and boto3 renews its own at least ten minutes before theirs.
        provider = Boto3CredentialProvider(session._session, ttl=timedelta(minutes=10))
        provider()  # An expired sign-on shows here, and not as a failed request.
    except (BotoCoreError, ClientError) as error:
        problem = f"The AWS credentials cannot be loaded ({type(error).__name__})."
        raise LastingError(f"{problem} Check AWS_PROFILE and the files in ~/.aws, or sign in again.") from None
    return settings | {"credential_provider": provider}
