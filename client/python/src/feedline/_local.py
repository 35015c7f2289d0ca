"""A private daemon, for one machine."""

import os
import pathlib
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable

from feedline._client import Client
from feedline._error import Error

_START_SECONDS = 30
_STOP_SECONDS = 5


def local(
    data_root: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] = ".",
    *,
    threads: int | None = None,
) -> Client:
    """Starts a daemon that only this user can reach. It ends with the client, or the process."""
    roots = [data_root] if isinstance(data_root, str | os.PathLike) else data_root
    binary = _find_daemon()
    directory = pathlib.Path(tempfile.mkdtemp(prefix="feedline-"))
    address = f"unix:{directory}/socket"
    command = [
        binary,
        "serve",
        f"--listen={address}",
        "--exit-with-stdin",
        "--drain-seconds=0",
        "--log-level=error",
    ]
    command += [f"--data-root={os.fspath(root)}" for root in roots]
    command += [] if threads is None else [f"--threads={threads}"]
    with (directory / "log").open("wb") as log:
        # In a session of its own, so that Ctrl-C reaches the trainer alone.
        daemon = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            start_new_session=True,
        )
    owner = os.getpid()

    def stop() -> None:
        if os.getpid() != owner:  # A forked child that exits must leave the daemon alone.
            return
        daemon.terminate()
        try:
            daemon.communicate(timeout=_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            daemon.kill()
            daemon.wait()
        shutil.rmtree(directory, ignore_errors=True)

    if daemon.stdout is None or not daemon.stdout.readline():
        daemon.wait()
        problem = (directory / "log").read_text(errors="replace").strip()
        stop()
        raise Error("FAILED_PRECONDITION", f"the private daemon did not start: {problem}")
    return Client(address, _START_SECONDS, on_close=stop)


def _find_daemon() -> str:
    beside_python = pathlib.Path(sys.executable).parent / "feedline"
    in_checkout = pathlib.Path(__file__).resolve().parent / "../../../../build/bin/feedline"
    candidates = (
        [os.environ["FEEDLINE_BINARY"]]
        if "FEEDLINE_BINARY" in os.environ
        else [str(beside_python), str(in_checkout), "feedline"]
    )
    for candidate in candidates:
        if found := shutil.which(candidate):
            return found
    raise Error(
        "NOT_FOUND",
        "the feedline program was not found. Put it on PATH, or name it in FEEDLINE_BINARY",
    )
