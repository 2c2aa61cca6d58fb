"""Looks into a store in a bucket, through a client that shares no code with rollscope's."""

import json
import os
import tempfile
from pathlib import Path

import boto3
from werkzeug.wrappers import Response

from tests.faults import inspection
from tests.support import steps_of, write


def client():
    return boto3.client(
        "s3",
        endpoint_url=os.environ["AWS_ENDPOINT_URL"],
        region_name=os.environ["AWS_REGION"],
        aws_access_key_id=os.environ["AWS_ACCESS_KEY_ID"],
        aws_secret_access_key=os.environ["AWS_SECRET_ACCESS_KEY"],
    )


def download(url):
    """A plain copy, in a new folder."""
    bucket, _, prefix = url.removeprefix("s3://").partition("/")
    folder, s3 = Path(tempfile.mkdtemp(prefix="copy-", dir=Path.cwd())), client()
    for page in s3.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=f"{prefix}/"):
        for key in (each["Key"] for each in page.get("Contents", ())):
            path = folder / key.removeprefix(f"{prefix}/")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(s3.get_object(Bucket=bucket, Key=key)["Body"].read())
    return folder


def returns_in(copy):
    """Those of all episodes, in order, after checking that the tables agree."""
    return sorted(total for _, episodes in inspection.contents(copy).values() for *_, total in episodes)


def untidy(copy):
    """The files that nothing lists, and the writers that the manifest still names."""
    return inspection.leftovers(copy) | set(json.loads((copy / "manifest.json").read_text()).get("writers", ()))


def log(path, *returns):
    """An episode of two steps for each return."""
    write(path, steps_of(*([total - 1, 1] for total in returns)))


def is_commit(request):
    return request.method == "PUT" and request.path.endswith("/manifest.json")


def refusal(status, code, message=""):
    return Response(f"<Error><Code>{code}</Code><Message>{message}</Message></Error>", status)
