"""The command line of a benchmark that times tidelog against itself."""

import argparse
from pathlib import Path

from harness.model import Settings
from harness.setup import REPOSITORY, release_build


def names_and_settings(module: str, description: str | None, names: list[str], runs: int) -> tuple[list[str], Settings]:
    """Returns the names that were asked for, or else all."""
    parser = argparse.ArgumentParser(f"benches/python.sh -m {module}", description=description)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of: {' '.join(names)}")
    parser.add_argument("--tidelog", type=Path, help="what to time (default: a release build of this checkout)")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the rows of the workloads")
    parser.add_argument("--runs", type=int, default=runs, help=f"runs of each command (default: {runs})")
    args = parser.parse_args()
    if unknown := set(args.names).difference(names):
        parser.error(f"no such name: {', '.join(sorted(unknown))}")
    tidelog = (args.tidelog or release_build(REPOSITORY, REPOSITORY / "target") / "tidelog").resolve()
    work = REPOSITORY / "target" / "benches"
    work.mkdir(parents=True, exist_ok=True)
    settings = Settings(tidelog, None, work, work, seed=1, scale=args.scale, runs=args.runs, cap_seconds=3600)
    return args.names or names, settings
