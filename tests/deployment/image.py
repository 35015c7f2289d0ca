"""The container images, under Podman. scripts/check-image builds them and runs this."""

import importlib
import itertools
import os
import subprocess
import sys
import time

import pytest

import feedline as fl
from tests.support import audio, videos
from tests.support.daemon import REPOSITORY, eventually
from tests.support.trainers import python_trainer, with_ballast

IMAGE = "localhost/feedline"
PYTHON_IMAGE = "localhost/feedline-python"
# The host's network is the script's own, and has only loopback.
CONFINED = ["--network=host", "--read-only", "--cap-drop=ALL"]
# Podman's default limits are above what some machines allow.
CONFINED += ["--ulimit=nofile=4096", "--ulimit=nproc=4096"]


def podman(*arguments, check=True):
    command = [*os.environ["PODMAN"].split(), "--runtime=runc", "--cgroup-manager=cgroupfs"]
    result = subprocess.run([*command, *arguments], capture_output=True, text=True)
    assert result.returncode == 0 or not check, result.stderr
    return result


def is_healthy(name):
    return podman("healthcheck", "run", name, check=False).returncode == 0


@pytest.fixture
def start():
    def run(name, port, *more_options, image=IMAGE):
        settings = [f"LISTEN=0.0.0.0:{port}", f"HTTP_LISTEN=0.0.0.0:{port + 1}", "DRAIN_SECONDS=3"]
        options = [f"--env=FEEDLINE_{setting}" for setting in settings]
        options += ["--volume=/usr/share/datasets/fashion-mnist:/data:ro", *more_options]
        podman(
            "run", "--detach", f"--name={name}", *CONFINED, *options, image, "serve", "--insecure"
        )
        eventually(lambda: is_healthy(name))
        return f"127.0.0.1:{port}"

    yield run
    podman("rm", "--all", "--force", "--time=0")


@pytest.mark.parametrize(("image", "limit"), [(IMAGE, 300), (PYTHON_IMAGE, 480)])
def test_it_is_small(image, limit):
    megabytes = int(podman("image", "inspect", "--format={{.Size}}", image).stdout) / 1e6
    print(f"{megabytes:.0f} MB")
    assert megabytes < limit


@pytest.mark.parametrize("image", [IMAGE, PYTHON_IMAGE])
def test_it_has_the_notices_of_its_libraries(image):
    ours = ["arrow/LICENSE.txt", "arrow/NOTICE.txt", "libcli11-dev/copyright", "ffmpeg/ORIGIN"]
    paths = [f"/usr/local/share/doc/feedline/notices/{name}" for name in ours]
    packages = (REPOSITORY / "scripts/packages/run").read_text().splitlines()
    paths += [f"/usr/share/doc/{name}/copyright" for name in packages if not name.startswith("#")]
    podman("run", "--rm", *CONFINED, "--entrypoint=wc", image, *paths)


def test_the_python_image_runs_a_transform(start, tmp_path, monkeypatch):
    (tmp_path / "squares.py").write_text("def square(number):\n    return number * number\n")
    tmp_path.chmod(0o755)
    monkeypatch.syspath_prepend(tmp_path)
    allow = [f"--volume={tmp_path}:/transforms:ro", "--env=FEEDLINE_PYTHON_MODULE=/transforms"]
    # Docker's read-only root has no /tmp to write to.
    address = start("python", 7450, *allow, "--read-only-tmpfs=false", image=PYTHON_IMAGE)
    with fl.connect(address) as client:
        squares = fl.range(4).map_python(importlib.import_module("squares").square, int)
        assert list(client.stream(squares)) == [0, 1, 4, 9]
    assert podman("exec", "python", "id", "-u").stdout == "10001\n"


def test_it_reads_audio_and_video(start):
    files = audio.encoded(audio.voice(0.5), form="mp3"), videos.encode()
    dataset = fl.from_tensors(files).map(
        lambda voice, film: (fl.decode_audio(voice, 11_111), fl.decode_video(film, 2, start=1))
    )
    with fl.connect(start("media", 7450)) as client:
        [(samples, frames)] = client.stream(dataset)
    assert samples.std() > 0.01
    assert (frames[0] != frames[1]).any()


def test_it_does_not_start_unguarded():
    assert "--insecure" in podman("run", "--rm", *CONFINED, IMAGE, check=False).stderr


def test_the_example_trains_from_it(start):
    address = start("only", 7450)
    assert podman("exec", "only", "id", "-u").stdout == "10001\n"
    example = [sys.executable, REPOSITORY / "examples/fashion_mnist.py", "--epochs=1"]
    subprocess.run([*example, f"--server={address}"], check=True)


def test_stopping_one_of_two_leaves_no_gap(start):
    addresses = [start("first", 7450), start("second", 7460)]
    with python_trainer(addresses, with_ballast(fl.range(10**9)).batch(1)) as numbers:
        assert list(itertools.islice(numbers, 1000)) == list(range(1000))
        podman("kill", "--signal=TERM", "first")
        assert not is_healthy("first")
        longest, last = 0, (began := time.monotonic())
        expected = itertools.count(1000)
        while last < began + 5:
            assert next(numbers) == next(expected)
            longest, last = max(longest, time.monotonic() - last), time.monotonic()
    print(f"longest wait {longest:.3f} s")
    assert podman("wait", "first").stdout == "0\n"
