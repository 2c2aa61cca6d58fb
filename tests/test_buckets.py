"""Clients: where their credentials come from, and what a failed request says."""

import os
import sys
import traceback

import pytest
from werkzeug.wrappers import Response

from rollscope import buckets
from rollscope.buckets import BucketError, bucket_url, reaching, s3_settings
from rollscope.errors import UsageError
from tests.bucket_server import KEY_ID, SECRET


def listed(url):
    with reaching(bucket_url(url)):
        return bucket_url(url).client().list().collect()


def authorizations(bucket):
    seen = []
    bucket.server.meddle = lambda request, own: seen.append(request.headers.get("Authorization")) or own(request)
    listed(bucket.url)
    return seen


@pytest.fixture
def profile(monkeypatch, tmp_path):
    """The dummy keys are in a profile, in place of the environment."""

    def use(name):
        (tmp_path / "credentials").write_text(f"[lab]\naws_access_key_id = of-lab\naws_secret_access_key = {SECRET}\n")
        monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
        monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("AWS_PROFILE", name)
        monkeypatch.delenv("AWS_ACCESS_KEY_ID")
        monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")

    return use


def test_a_client_is_kept_until_the_environment_changes(bucket, monkeypatch):
    assert bucket_url(bucket.url).client() is bucket_url(f"{bucket.url}/a").client()
    assert KEY_ID in authorizations(bucket)[0]
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "another")
    assert "another" in authorizations(bucket)[0]
    monkeypatch.setenv("AWS_SKIP_SIGNATURE", "true")
    assert authorizations(bucket) == [None]


def test_a_profile_signs(bucket, profile):
    profile("lab")
    assert "of-lab" in authorizations(bucket)[0]


def test_a_missing_profile_or_boto3_is_explained(profile, monkeypatch):
    profile("mistyped")
    with pytest.raises(BucketError, match=r"ProfileNotFound.*AWS_PROFILE"):
        s3_settings("b")
    monkeypatch.setitem(sys.modules, "boto3", None)
    with pytest.raises(UsageError, match=r"AWS_SKIP_SIGNATURE.*'aws' extra"):
        s3_settings("b")


def test_with_no_credentials_anywhere_nothing_is_signed(profile, monkeypatch):
    profile("lab")
    monkeypatch.setattr("boto3.Session.get_credentials", lambda _: None)
    assert s3_settings("b")["skip_signature"]


def test_the_region_is_looked_up_only_if_nothing_names_it(monkeypatch):
    monkeypatch.setattr("pyarrow.fs.resolve_s3_region", lambda bucket: f"region-of-{bucket}")
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    assert s3_settings("b") == {"region": "us-east-1"}
    monkeypatch.delenv("AWS_REGION")
    monkeypatch.delenv("AWS_DEFAULT_REGION", raising=False)
    assert s3_settings("b") == {"region": "region-of-b"}


@pytest.mark.parametrize("endpoint", ["127.0.0.1:9", "http://me:hunter2@127.0.0.1:9"])
def test_a_malformed_endpoint_is_refused_and_not_repeated(endpoint, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    with pytest.raises(UsageError, match="Write AWS_ENDPOINT_URL as") as caught:
        s3_settings("b")
    assert endpoint not in str(caught.value)


@pytest.mark.parametrize(
    ("status", "problem"),
    [(403, "access is denied"), (301, "another region"), (503, "slow down"), (400, r"failed \(400 Odd\)")],
)
def test_a_failure_has_the_url_and_a_remedy_but_not_the_answer(bucket, monkeypatch, status, problem):
    monkeypatch.setitem(buckets.RETRIES, "max_retries", 0)
    answer = f"<Error><Code>Odd</Code><AWSAccessKeyId>{KEY_ID}</AWSAccessKeyId></Error>"
    bucket.server.meddle = lambda *_: Response(answer, status)
    with pytest.raises(BucketError, match=f"{bucket.url}: .*{problem}") as caught:
        listed(bucket.url)
    assert KEY_ID not in "".join(traceback.format_exception(caught.value))


def test_a_missing_bucket_a_missing_object_and_a_closed_port_differ(bucket, monkeypatch):
    monkeypatch.setitem(buckets.RETRIES, "max_retries", 0)
    with pytest.raises(BucketError, match="s3://mistyped: there is no such bucket"):
        listed("s3://mistyped")
    url = bucket_url(f"{bucket.url}/a")
    with pytest.raises(FileNotFoundError, match=str(url)), reaching(url):
        url.client().get(url.key)
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")
    with pytest.raises(BucketError, match="cannot be reached"):
        listed(bucket.url)
