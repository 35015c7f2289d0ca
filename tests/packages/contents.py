"""What the packages in the folder DIST hold. scripts/check-packages builds them and runs this."""

import json
import os
import pathlib
import re
import subprocess
import sys
import zipfile

import pytest

from tests.support.daemon import REPOSITORY

DIST = pathlib.Path(os.environ["DIST"])
(MAIN,) = DIST.glob("feedline-*.whl")
(MEDIA,) = DIST.glob("feedline_media-*.whl")
TOOLCHAIN = (REPOSITORY / ".cache/manylinux").resolve()
NOTICES = "share/doc/feedline/notices"


def run(*command):
    return subprocess.check_output(command, text=True)


def audited_glibc(wheel):
    report = " ".join(run(sys.executable, "-m", "auditwheel", "show", wheel).split())
    tag = re.search(r'consistent with the following platform tag: "(\w+)"', report)[1]
    print(tag)
    assert tag.startswith("manylinux_2_"), report
    return int(tag.split("_")[2])


def test_the_wheel_needs_only_glibc_2_28():
    assert MAIN.name.endswith("-manylinux_2_28_x86_64.whl")
    assert audited_glibc(MAIN) <= 28


def test_so_does_the_extra(tmp_path):
    # It uses the other wheel's libraries, so the two are audited as one.
    run(sys.executable, "-m", "wheel", "unpack", f"--dest={tmp_path}", MAIN)
    (both,) = tmp_path.iterdir()
    with zipfile.ZipFile(MEDIA) as media:
        media.extractall(both, [name for name in media.namelist() if ".dist-info/" not in name])
    run(sys.executable, "-m", "wheel", "pack", f"--dest-dir={tmp_path}", both)
    assert audited_glibc(tmp_path / MAIN.name) <= 28


@pytest.mark.parametrize("wheel", [MAIN, MEDIA], ids=["main", "media"])
def test_a_wheel_is_under_100_megabytes(wheel):
    print(f"{wheel.name}: {wheel.stat().st_size / 1e6:.0f} MB")
    assert wheel.stat().st_size < 100e6


@pytest.mark.parametrize("wheel", [MAIN, MEDIA], ids=["main", "media"])
def test_each_library_in_a_wheel_has_its_notice(wheel):
    owners = {}
    for path in (TOOLCHAIN / "conda-meta").glob("*.json"):
        record = json.loads(path.read_text())
        owners |= dict.fromkeys(record["files"], record["name"])
    with zipfile.ZipFile(wheel) as archive:
        names = [name.removeprefix("feedline_daemon/") for name in archive.namelist()]
    libraries = re.findall(r"^lib/feedline/(?!libfeedline_)(.+)", "\n".join(names), re.MULTILINE)
    assert libraries
    for library in libraries:
        if library.startswith(("libarrow", "libparquet")):
            owner = "arrow"
        elif library.startswith(("libavcodec", "libavformat", "libavutil")):
            owner = "ffmpeg"
        elif library.startswith("libavif"):
            owner = "libavif"
        else:
            path = (TOOLCHAIN / "lib" / library.replace("-feedline", "")).resolve()
            owner = owners[str(path.relative_to(TOOLCHAIN))]
        notices = [name for name in names if name.startswith(f"{NOTICES}/{owner}/")]
        assert any(not name.endswith(("/", "/ORIGIN")) for name in notices), library


@pytest.mark.parametrize(
    ("package", "notices"),
    [
        ("feedline", ["arrow/LICENSE.txt", "arrow/NOTICE.txt", "libcli11-dev/copyright"]),
        ("libfeedline-dev", ["nlohmann-json3-dev/copyright"]),
    ],
)
def test_a_debian_package_has_its_notices(package, notices):
    files = run("dpkg-deb", "--contents", *DIST.glob(f"{package}_*.deb")).split()
    assert {f"./usr/share/doc/{package}/notices/{name}" for name in notices} <= set(files)
