"""Fetches what the embedded broker runs on: Apache Kafka's jars, and Java where the machine has none."""

import asyncio
import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.console import Console
from rich.progress import track

from ..schemas.errors import SkipwiseError

OLDEST_JAVA = 17
CHECKSUMS = Path(__file__).with_name("kafka-jars.sha256")


def cache_dir() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "skipwise"


def kafka_jars(checksums: Path = CHECKSUMS) -> list[Path]:
    """The jars listed as `SHA-256  group:artifact:version`, with `:packaging:classifier` for any other archive.

    Each is checked at every start, and fetched if missing.
    """
    pins = dict(line.split()[::-1] for line in checksums.read_text().splitlines() if not line.startswith("#"))
    paths = {coordinate: cache_dir() / "jars" / f"{coordinate.replace(':', '-')}.jar" for coordinate in pins}
    missing = [name for name, path in paths.items() if not path.exists() or _sha256(path) != pins[name]]
    if missing:
        with ThreadPoolExecutor(4) as pool:
            fetched = pool.map(lambda name: _fetch(name, pins[name], paths[name]), missing)
            for _ in track(fetched, "Fetching Apache Kafka", len(missing), console=Console(stderr=True)):
                pass
    return list(paths.values())


def java() -> Path:
    """The machine's Java if it is new enough, or else one of our own."""
    home = os.environ.get("JAVA_HOME")
    for found in (home and shutil.which("java", path=f"{home}/bin"), shutil.which("java")):
        if found and _java_version(found) >= OLDEST_JAVA:
            return Path(found)
    return conda_package("openjdk=21") / "lib" / "jvm" / "bin" / "java"


def conda_package(spec: str) -> Path:
    """Installs a package of conda-forge into the cache, once, and returns its prefix."""
    prefix = cache_dir() / "programs" / re.sub(r"\W+", "-", spec)
    prefix.mkdir(parents=True, exist_ok=True)
    with (prefix / ".installed").open("a+") as marker:
        fcntl.flock(marker, fcntl.LOCK_EX)
        if not os.fstat(marker.fileno()).st_size:
            print(f"Fetching {spec} into {prefix}", file=sys.stderr)
            try:
                asyncio.run(_install(spec, prefix))
            except Exception as error:  # rattler's errors share no base class
                cause = str(error).partition("\n")[0]
                raise SkipwiseError(f"cannot fetch {spec} ({cause}): check the network, or install it") from None
            marker.write(spec)
    return prefix


async def _install(spec: str, prefix: Path) -> None:
    import rattler

    records = await rattler.solve(["conda-forge"], [spec], virtual_packages=rattler.VirtualPackage.detect())
    with TemporaryDirectory(dir=prefix.parent) as downloads:
        await rattler.install(records, prefix, cache_dir=Path(downloads))


def _fetch(coordinate: str, checksum: str, path: Path) -> None:
    from jgo.maven import MavenContext

    group, name, version, *form = coordinate.split(":")
    packaging, classifier = form or ("jar", "")
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent) as folder:
        try:
            maven = MavenContext(repo_cache=Path(folder))
            jar = maven.project(group, name).at_version(version).artifact(classifier, packaging).resolve()
        except (OSError, RuntimeError) as error:
            raise SkipwiseError(
                f"cannot fetch {coordinate} ({type(error).__name__}): the first start of the broker needs the network"
            ) from None
        if _sha256(jar) != checksum:
            raise SkipwiseError(f"the download of {coordinate} does not match its pinned checksum, so it was not kept")
        os.replace(shutil.copy(jar, Path(folder) / "checked"), path)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _java_version(program: str) -> int:
    banner = subprocess.run([program, "-version"], capture_output=True, text=True, errors="replace").stderr
    version = re.search(r'version "(\d+)', banner)
    return int(version[1]) if version else 0
