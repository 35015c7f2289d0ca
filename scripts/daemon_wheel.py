"""Packs two wheels: the client with the daemon, and the libraries of the extra `media`."""

import argparse
import email
import email.policy
import pathlib
import shutil
import subprocess
import sys
import tempfile
import zipfile

TAG = "py3-none-manylinux_2_28_x86_64"
PACKAGE = "feedline_daemon"
LAUNCHER = '''"""The feedline program, with its libraries."""

import os
import sys


def main() -> None:
    os.execv(os.path.join(os.path.dirname(__file__), "bin", "feedline"), sys.argv)
'''


def pack(information: pathlib.Path, installation: pathlib.Path, out: pathlib.Path) -> None:
    shutil.copytree(installation, information.parent / PACKAGE, dirs_exist_ok=True)
    (information / "WHEEL").write_text(f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {TAG}\n")
    command = [sys.executable, "-m", "wheel", "pack", f"--dest-dir={out}", str(information.parent)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def describe_media(folder: pathlib.Path, version: str) -> pathlib.Path:
    information = folder / f"feedline_media-{version}.dist-info"
    information.mkdir(parents=True)
    # It does not require the client, which pip would then look for under that name on PyPI.
    (information / "METADATA").write_text(
        f"Metadata-Version: 2.1\nName: feedline-media\nVersion: {version}\n"
        "Summary: The libraries with which Feedline's daemon reads TIFF, AVIF, audio and video\n"
    )
    return information


def extend_client(folder: pathlib.Path, client: pathlib.Path, media_url: str) -> pathlib.Path:
    with zipfile.ZipFile(client) as archive:
        archive.extractall(folder)
    (information,) = folder.glob("*.dist-info")
    policy = email.policy.default.clone(max_line_length=0, utf8=True)
    metadata = email.message_from_bytes((information / "METADATA").read_bytes(), policy=policy)
    metadata.replace_header("Summary", "Feedline, the data-loading daemon, with its client")
    metadata["Provides-Extra"] = "media"
    # By its URL, since pip would look for a bare name on PyPI, where anyone could take it.
    metadata["Requires-Dist"] = f"feedline-media @ {media_url} ; extra == 'media'"
    (information / "METADATA").write_bytes(metadata.as_bytes())
    (information / "entry_points.txt").write_text(f"[console_scripts]\nfeedline = {PACKAGE}:main\n")
    (folder / PACKAGE).mkdir()
    (folder / PACKAGE / "__init__.py").write_text(LAUNCHER)
    return information


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("client", type=pathlib.Path, help="the client's own wheel")
    parser.add_argument("daemon", type=pathlib.Path, help="an installation, after bundle.py")
    parser.add_argument("media", type=pathlib.Path, help="what bundle.py set apart")
    parser.add_argument("out", type=pathlib.Path)
    parser.add_argument("url", nargs="?", help="where OUT will be served")
    arguments = parser.parse_args()

    version = arguments.client.name.split("-")[1]
    base = (arguments.url or arguments.out.resolve().as_uri()).rstrip("/")
    with tempfile.TemporaryDirectory() as work:
        media = describe_media(pathlib.Path(work, "media"), version)
        pack(media, arguments.media, arguments.out)
        url = f"{base}/feedline_media-{version}-{TAG}.whl"
        both = extend_client(pathlib.Path(work, "both"), arguments.client, url)
        pack(both, arguments.daemon, arguments.out)


if __name__ == "__main__":
    main()
