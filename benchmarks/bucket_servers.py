"""An S3 server on loopback: SeaweedFS if `weed` is on the PATH, and otherwise moto, which is much slower."""

import json
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

from tests.bucket_server import KEY_ID, SECRET, Bucket, BucketServer, running_server

_PORTS = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
_START_SECONDS = 60


@contextmanager
def loopback_bucket(folder: Path) -> Iterator[tuple[Bucket, str]]:
    """An empty bucket to which the environment points, and the name of its server."""
    name = "SeaweedFS" if shutil.which("weed") else "moto"
    with (
        _seaweedfs(folder / "seaweedfs") if name == "SeaweedFS" else running_server() as server,
        patch.dict(os.environ, server.variables),
    ):
        server.client().create_bucket(Bucket="benchmark")
        yield Bucket(server, "benchmark"), name


@contextmanager
def _seaweedfs(folder: Path) -> Iterator[BucketServer]:
    folder.mkdir()
    user = {"name": "benchmark", "credentials": [{"accessKey": KEY_ID, "secretKey": SECRET}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
    ports = _free_ports()
    command = [
        *("weed", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
        *("-master.peers=none", "-master.volumeSizeLimitMB=1024", "-volume.max=40"),
        *("-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-filer.localSocket=f.sock", "-s3.localSocket=s.sock"),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    with (folder / "log").open("w") as log, subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as process:
        try:
            _wait_for(ports["s3.port"], folder / "log")
            yield BucketServer(f"http://127.0.0.1:{ports['s3.port']}")
        finally:
            process.kill()


def _free_ports() -> dict[str, int]:
    with ExitStack() as stack:
        return {name: stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for name in _PORTS}


def _wait_for(port: int, log: Path) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.2)
    raise RuntimeError(f"SeaweedFS did not start:\n{log.read_text()}")
