import os
import warnings

import pytest
from hypothesis import HealthCheck, settings

from rollscope.cli.main import run
from rollscope.errors import RollscopeWarning
from tests.support import CORPUS, Ran

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """Each test works in its own folder, where the default store is too."""
    monkeypatch.chdir(tmp_path)
    for name in ("ROLLSCOPE_STORE", "NO_COLOR", "POLARS_MAX_THREADS"):
        monkeypatch.setenv(name, "")
        monkeypatch.delenv(name)
    # A test that gives a URL without the fixture `bucket` reaches a closed port, and never a cloud's address.
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "none")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "none")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.fixture(autouse=True)
def _only_expected_notices(request):
    """A notice raised as a warning fails the test, unless `pytest.warns` catches it or a `notices` mark names it."""
    expected = {code for mark in request.node.iter_markers("notices") for code in mark.args}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", RollscopeWarning)
        yield
    unexpected = [each.message.notice for each in caught if each.message.notice.code not in expected]
    assert not unexpected, f"notices that the test does not expect: {unexpected}"


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process. Unless `code` says otherwise, it must succeed."""

    def invoke(*arguments, code=0):
        capsys.readouterr()
        exit_code = run([str(argument) for argument in arguments])
        ran = Ran(exit_code, *capsys.readouterr())
        assert code is None or exit_code == code, ran
        return ran

    invoke.json = lambda *arguments, code=0: invoke(*arguments, "--format", "json", code=code).json
    invoke.rows = lambda *arguments: invoke.json(*arguments)["rows"]
    return invoke


@pytest.fixture(scope="session")
def corpus():
    if not CORPUS.is_dir():
        pytest.skip("the corpus of third-party sample files is not beside this checkout")
    return CORPUS


@pytest.fixture(scope="session")
def _bucket_server():
    from tests.bucket_server import running_server  # Late, since moto is slow to import.

    with running_server() as server:
        yield server


@pytest.fixture
def bucket(_bucket_server, monkeypatch):
    """A new, empty bucket on loopback, to which the environment points."""
    from tests.bucket_server import Bucket

    for name, value in _bucket_server.variables.items():
        monkeypatch.setenv(name, value)
    _bucket_server.meddle = None
    made = Bucket(_bucket_server, f"bucket-{os.urandom(6).hex()}")
    _bucket_server.client().create_bucket(Bucket=made.name)
    _bucket_server.served.clear()
    return made


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    """.ci/run sets ROLLSCOPE_REQUIRE_CORPUS where it sees the corpus. A test of it then fails if it is skipped."""
    report = yield
    was_skipped = report.skipped and not hasattr(report, "wasxfail")
    if was_skipped and "corpus" in item.fixturenames and os.environ.get("ROLLSCOPE_REQUIRE_CORPUS"):
        _, _, reason = report.longrepr
        report.outcome = "failed"
        report.longrepr = f"The corpus is beside this checkout, so this test must run. {reason}"
    return report
