"""What the scripts take from Debian: programs, and the tests in source packages."""

import os
import platform
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from . import environment


def install(package: str) -> None:
    """Installs a package, which needs root."""
    quiet = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    for step in (["update"], ["install", "-y", "--no-install-recommends", package]):
        subprocess.run(["apt-get", "-qq", *step], check=True, env=quiet, stdout=sys.stderr)


def _download(package: str, folder: Path) -> Path:
    """Has apt fetch a source package from this machine's mirror, with lists of its own."""
    targets = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
    mirrors = subprocess.check_output(targets, text=True).split()
    mirror = next(mirror for mirror in mirrors if mirror.endswith("/debian/"))
    release = platform.freedesktop_os_release()["VERSION_CODENAME"]
    keys = "/usr/share/keyrings/debian-archive-keyring.gpg"
    (folder / "sources.list").write_text(f"deb-src [signed-by={keys}] {mirror} {release} main\n")
    (folder / "lists" / "partial").mkdir(parents=True)
    settings = {
        "Dir::Etc::SourceList": folder / "sources.list",
        "Dir::Etc::SourceParts": "-",
        "Dir::State::Lists": folder / "lists",
        "Dir::Cache": folder,
    }
    apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
    for step in (["update"], ["source", "--download-only", "--tar-only", package]):
        subprocess.run([*apt, *step], check=True, cwd=folder, stdout=sys.stderr)
    return next(folder.glob("*.orig.tar.*"))


def source(package: str, part: str) -> Path:
    """A folder of a source package, fetched on first use."""
    path = environment.DATA / f"{package}-source"
    with environment.locked(path):
        if not path.exists():
            with tempfile.TemporaryDirectory(dir=environment.DATA) as name:
                folder = Path(name)
                with tarfile.open(_download(package, folder)) as archive:
                    for member in archive:
                        inner = member.name.partition("/")[2]
                        if inner.startswith(f"{part}/") and member.isfile():
                            member.name = inner
                            archive.extract(member, folder)
                (folder / part).rename(path)
    return path
