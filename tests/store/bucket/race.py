"""Eight writers on one store, with vacuum and compact beside them. To try a server of your own:

    AWS_ENDPOINT_URL=... AWS_REGION=... AWS_ACCESS_KEY_ID=... AWS_SECRET_ACCESS_KEY=... \\
        python -m tests.store.bucket.race s3://BUCKET/NEW-FOLDER [ROUNDS]
"""

import os
import sys
import tempfile
import time
from contextlib import ExitStack, chdir
from functools import partial
from pathlib import Path

import rollscope
from rollscope.cli import main
from tests.faults.children import Child, wait_until
from tests.store.bucket.support import download, log, returns_in, untidy

# Each ingest's folder and run. Two read the very same files, and a recorder adds to the run that two others share.
INGESTS = [("a", "shared"), ("b", "shared"), ("both", "both"), ("both", "both"), ("c", "c"), ("d", "d")]
RECORDERS = ["shared", "recorded"]


def _return(writer, number, is_of_growing_file=False):
    """No two episodes have the same."""
    return 1000 * writer + 2 * number + is_of_growing_file


def _keep_ingesting(url, writer, rounds):
    folder, run = INGESTS[writer]
    Path(folder).mkdir(exist_ok=True)
    for number in range(rounds):
        log(f"{writer}-{number}.parquet", _return(writer, number))
        log(f"{writer}-growing.parquet", *(_return(writer, each, True) for each in range(number + 1)))
        for name in (f"{writer}-{number}.parquet", f"{writer}-growing.parquet"):
            Path(name).replace(Path(folder, name))
        if folder == "both":  # No file is replaced while the other writer reads it.
            _meet(f"written-{number}", writer)
        assert main.run(["ingest", folder, "--run", run, "--store", url]) == 0
        if folder == "both":
            _meet(f"read-{number}", writer)
    sys.exit(0)


def _meet(stage, writer):
    Path(f"{stage}.{writer}").touch()
    while len(list(Path().glob(f"{stage}.*"))) < 2:
        time.sleep(0.05)


def _keep_recording(url, writer, rounds):
    with rollscope.Recorder(url, run=RECORDERS[writer - len(INGESTS)]) as recorder:
        for number in range(rounds):
            for is_second in (False, True):
                recorder.add_step(_return(writer, number, is_second), terminated=True)
                recorder.commit()
    sys.exit(0)


def _keep_tidying(url, command):
    wait_until(Path("written-0.2").exists)
    while not Path("done").exists():
        code = main.run(["store", command, "--store", url])
        assert code == 0 or not list(Path().glob("read-*"))  # Until then, there may be no store.
        time.sleep(0.5)
    sys.exit(0)


def race(url, rounds):
    """Returns the number of episodes, each of which is in the store once."""
    settings = partial(_take_settings, {name: value for name, value in os.environ.items() if name.startswith("AWS_")})
    work = [partial(_keep_ingesting, url, writer, rounds) for writer in range(len(INGESTS))]
    work += [partial(_keep_recording, url, len(INGESTS) + each, rounds) for each in range(len(RECORDERS))]
    with ExitStack() as stack:
        upkeep = [partial(_keep_tidying, url, command) for command in ("vacuum", "compact")]
        writers = [stack.enter_context(Child(setup=[settings, each])) for each in work]
        tidiers = [stack.enter_context(Child(setup=[settings, each])) for each in upkeep]
        results = [child.wait(seconds=120 * rounds) for child in writers]
        Path("done").touch()
        results += [child.wait() for child in tidiers]
    assert [result for result in results if result.code] == []

    rollscope.Store(url).vacuum()
    copy = download(url)
    expected = [1000 * writer + number for writer in range(len(work)) for number in range(2 * rounds)]
    assert returns_in(copy) == expected
    assert untidy(copy) == set()
    return len(expected)


def _take_settings(variables):
    os.environ.update(variables)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        episodes = race(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 5)
    print(f"Each of {episodes} episodes is in the store once.")
