"""Finding Java, Kafka and Redis, and fetching into the user's cache those that are missing."""

import asyncio
import logging
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from stream_app.errors import ServerError
from wayfix.stack.child import failure_cause

log = logging.getLogger(__name__)

KAFKA_VERSION = "4.1.2"
OLDEST_JAVA = 17
"""What Kafka 4's brokers need."""
COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"
# Without a logging back end, a broker that fails does not say why.
POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>wayfix</groupId><artifactId>kafka</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId>
      <version>{KAFKA_VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version>
    </dependency>
  </dependencies>
</project>"""


def redis_server() -> Path:
    return _on_path("redis-server") or from_conda_forge("redis-server") / "bin/redis-server"


def java() -> Path:
    found = _on_path("java")
    if found and _java_version(found) >= OLDEST_JAVA:
        return found
    return from_conda_forge("openjdk", ">=21,<22") / "lib/jvm/bin/java"


def kafka_jars() -> Path:
    return _cached(f"kafka-{KAFKA_VERSION}", _gather_jars)


def _on_path(program: str) -> Path | None:
    found = shutil.which(program)
    return Path(found) if found else None


def _java_version(program: Path) -> int:
    said = subprocess.run([program, "-version"], capture_output=True, text=True, check=False)  # noqa: S603
    version = re.search(r'version "(\d+)', said.stderr)
    return int(version[1]) if version else 0


def _cached(name: str, fetch: Callable[[Path], None]) -> Path:
    cache = user_cache_path("wayfix", ensure_exists=True)
    folder = cache / name
    with FileLock(cache / f"{name}.lock"):
        if not (folder / ".complete").exists():
            log.info("Fetching %s into %s, once.", name, cache)
            shutil.rmtree(folder, ignore_errors=True)
            fetch(folder)
            (folder / ".complete").touch()
    return folder


def from_conda_forge(package: str, versions: str = "") -> Path:
    async def install(prefix: Path) -> None:
        import rattler  # noqa: PLC0415

        try:
            records = await rattler.solve(
                ["conda-forge"],
                [f"{package}{versions}"],
                virtual_packages=rattler.VirtualPackage.detect(),
            )
            await rattler.install(records, prefix, show_progress=False)
        except Exception as error:  # Its errors share no base class.
            cause = failure_cause(str(error).encode())
            raise ServerError(f"Cannot fetch {package}, so install it yourself: {cause}") from error

    return _cached(package, lambda prefix: asyncio.run(install(prefix)))


def _gather_jars(folder: Path) -> None:
    maven = _on_path("mvn") or from_conda_forge("maven") / "bin/mvn"
    environment = {name: value for name, value in os.environ.items() if name != "JAVA_HOME"}
    environment["PATH"] = os.pathsep.join([str(java().parent), *os.get_exec_path()])
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "pom.xml").write_text(POM)
        options = [f"-DoutputDirectory={folder}", f"-Dmaven.repo.local={scratch}/repository"]
        done = subprocess.run(  # noqa: S603
            [maven, "--batch-mode", "--quiet", "--strict-checksums", COPY_DEPENDENCIES, *options],
            cwd=scratch,
            env=environment,
            capture_output=True,
            check=False,
        )
    if done.returncode:
        raise ServerError(f"Cannot fetch Kafka: {failure_cause(done.stdout + done.stderr)}")
