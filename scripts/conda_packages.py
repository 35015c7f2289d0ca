"""The packages of a conda environment: their files as they were published, and their notices."""

import json
import pathlib
import shutil


class Package:
    def __init__(self, record: pathlib.Path) -> None:
        self._record = json.loads(record.read_text())
        self.name: str = self._record["name"]
        self.files: list[str] = self._record["files"]
        # Installing writes the environment's path into some libraries. OpenSSL would then read its
        # settings from that path on the user's machine.
        self.unpacked = pathlib.Path(self._record["extracted_package_dir"])

    def copy_notices(self, notices: pathlib.Path) -> None:
        folder = notices / self.name
        if self.name in ("libgcc", "libgomp", "libstdcxx"):
            # These have only GCC's exception to the GPL, and keep it elsewhere.
            shutil.copytree(self.unpacked / "share/licenses", folder)
            shutil.copy("/usr/share/common-licenses/GPL-3", folder)
        else:
            shutil.copytree(self.unpacked / "info/licenses", folder)
        about = json.loads((self.unpacked / "info/about.json").read_text())
        (folder / "ORIGIN").write_text(
            "{name} {version}, conda-forge's build {build}\nLicence: {license}\n".format_map(
                self._record
            )
            + f"Source: {about.get('dev_url') or about['home']}\n"
        )


class Environment:
    def __init__(self, prefix: pathlib.Path) -> None:
        packages = [Package(record) for record in prefix.glob("conda-meta/*.json")]
        self.packages = {package.name: package for package in packages}
        self.prefix = prefix.resolve()
        self._owners = {file: package for package in packages for file in package.files}

    def real_path(self, file: str) -> str:
        """A link may lead to another package's file."""
        return str((self.prefix / file).resolve().relative_to(self.prefix))

    def owner_of(self, file: str) -> Package:
        return self._owners[self.real_path(file)]
