"""Every test talks to a real daemon over a real socket. FEEDLINE_BINARY picks another build."""

import contextlib
import pathlib
import tempfile

import pytest

pytest.register_assert_rewrite("tests.support", "tests.harness")

import feedline as fl  # noqa: E402
from tests.support.daemon import Daemon  # noqa: E402


@pytest.fixture(scope="session")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("root")


@pytest.fixture
def data(root):
    """An empty directory under the shared daemons' data root."""
    return pathlib.Path(tempfile.mkdtemp(dir=root))


@pytest.fixture(scope="session")
def daemon(root):
    with Daemon(f"--data-root={root}", "--threads=4") as running:
        yield running


@pytest.fixture(scope="session")
def client(daemon):
    with fl.connect(daemon.address) as connected:
        yield connected


@pytest.fixture(scope="session")
def one_thread(root):
    with (
        Daemon(f"--data-root={root}", "--threads=1", "--io-threads=1") as running,
        fl.connect(running.address) as connected,
    ):
        yield connected


@pytest.fixture
def start_daemon(data):
    """Starts daemons of the test's own over `data`."""
    with contextlib.ExitStack() as stack:
        yield lambda *flags, **options: stack.enter_context(
            Daemon(f"--data-root={data}", *flags, **options)
        )
