"""Builds programs and writes inputs, unless that has been done."""

import hashlib
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@cache
def release_build(package: Path, target: Path) -> Path:
    """Returns the folder with the package's binaries."""
    say(f"building {package} (a few minutes the first time)")
    command = ["cargo", "build", "--quiet", "--release", "--locked", "--target-dir", str(target)]
    try:
        subprocess.run(command, cwd=package, stdout=sys.stderr, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"cannot build {package}: {error}")
    return target / "release"


def cached_inputs(work: Path, label: str, generators: Iterable[Path], write: Callable[[Path], None]) -> Path:
    """Returns the folder that `write` has filled. It is kept until the source of one of the generators changes."""
    version = hashlib.sha256(b"".join(source.read_bytes() for source in generators)).hexdigest()[:8]
    folder = work / "inputs" / f"{label}-{version}"
    if not folder.exists():
        folder.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=work) as scratch:
            unfinished = Path(scratch, "inputs")
            unfinished.mkdir()
            write(unfinished)
            unfinished.rename(folder)
    return folder
