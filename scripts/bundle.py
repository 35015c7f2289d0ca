"""Gives an installed daemon every library that it needs but glibc, with their notices.

Usage: bundle.py CONDA_ENVIRONMENT INSTALLATION MEDIA

What only TIFF, AVIF, audio and video need goes to MEDIA, which has the same layout.
`auditwheel repair` can't split a wheel, and leaves libstdc++ to the system, where it may be old.
"""

import pathlib
import re
import shutil
import subprocess
import sys

from conda_packages import Environment, Package

GLIBC = re.compile(r"ld-linux|lib(c|m|dl|rt|pthread|resolv|util)\.so")
# Their code is in the program itself.
HEADER_ONLY = ["cli11", "flatbuffers", "nlohmann_json", "tomlplusplus"]
LIBRARIES = "lib/feedline"
NOTICES = "share/doc/feedline/notices"
MEDIA_MODULES = [f"libfeedline_{name}.so" for name in ("images", "audio", "video")]
# scripts/build-ffmpeg and scripts/build-libavif put these in the environment, with their notices.
BUILT = re.compile(r"libav(codec|format|util|if)\.so")
# conda-forge lacks KISS FFT, so its header is Debian's.
KISSFFT_NOTICE = "/usr/share/doc/libkissfft-dev/copyright"
SYSTEM_RUNTIME = "libstdc++.so.6"
PRIVATE_RUNTIME = "libstdc++-feedline.so.6"
# The names keep their lengths. The loader compares their stored hashes only with each other.
PRIVATE_VERSIONS = {
    rb"\0GLIBCXX_(?=\d)": b"\0FEEDCXX_",
    rb"\0CXXABI_": b"\0FEEDAB_",
    rb"\0GCC_(?=\d\d\.)": b"\0FEE_",
}


def patchelf(*arguments: str | pathlib.Path) -> str:
    return subprocess.check_output(["patchelf", *arguments], text=True)


def copy_libraries(
    environment: Environment, users: list[pathlib.Path], folder: pathlib.Path, present: set[str]
) -> set[Package]:
    """Copies what `users` need, directly or not, and adds it to `present`. Returns its packages."""
    packages = set()
    while users:
        for name in patchelf("--print-needed", users.pop()).split():
            if name in present or GLIBC.match(name):
                continue
            if BUILT.match(name):
                shutil.copyfile(environment.prefix / "lib" / name, folder / name)
            else:
                packages.add(package := environment.owner_of(f"lib/{name}"))
                shutil.copyfile(
                    package.unpacked / environment.real_path(f"lib/{name}"), folder / name
                )
            subprocess.run(["strip", "--strip-debug", folder / name], check=True)
            present.add(name)
            users.append(folder / name)
    return packages


def use_private_runtime(file: pathlib.Path) -> None:
    """Renames libstdc++ and its symbol versions, so that neither the loader nor auditwheel takes
    the bundled one for the system's.

    libgcc_s keeps its name, by which glibc opens it. Only its versions from GCC 10 on are renamed.
    """
    content = file.read_bytes()
    for prefix, private in PRIVATE_VERSIONS.items():
        content = re.sub(prefix, private, content)
    file.write_bytes(content)
    if file.name == SYSTEM_RUNTIME:
        patchelf("--set-soname", PRIVATE_RUNTIME, file)
        file.rename(file.with_name(PRIVATE_RUNTIME))
    else:
        patchelf("--replace-needed", SYSTEM_RUNTIME, PRIVATE_RUNTIME, file)


def bundle(environment: Environment, daemon: pathlib.Path, media: pathlib.Path) -> None:
    program = daemon / "bin/feedline"
    (media / LIBRARIES).mkdir(parents=True)
    for module in MEDIA_MODULES:
        (daemon / LIBRARIES / module).rename(media / LIBRARIES / module)
    present = {library.name for library in (daemon / LIBRARIES).iterdir()}
    for root in (daemon, media):
        users = [*root.glob("bin/*"), *(root / LIBRARIES).iterdir()]
        for package in copy_libraries(environment, users, root / LIBRARIES, present):
            package.copy_notices(root / NOTICES)
    shutil.copytree(environment.prefix / "notices", media / NOTICES, dirs_exist_ok=True)
    (daemon / NOTICES / "kissfft").mkdir()
    shutil.copy(KISSFFT_NOTICE, daemon / NOTICES / "kissfft")
    for name in HEADER_ONLY:
        if not (daemon / NOTICES / name).exists():
            environment.packages[name].copy_notices(daemon / NOTICES)

    for file in [program, *(daemon / LIBRARIES).iterdir(), *(media / LIBRARIES).iterdir()]:
        # Unlike RUNPATH, RPATH goes before LD_LIBRARY_PATH, which trainers often set.
        path = f"$ORIGIN/../{LIBRARIES}" if file == program else "$ORIGIN"
        patchelf("--force-rpath", "--set-rpath", path, file)
        use_private_runtime(file)


if __name__ == "__main__":
    prefix, *installations = map(pathlib.Path, sys.argv[1:])
    bundle(Environment(prefix), *installations)
