"""What a part of the benchmark tells the harness about its workloads."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

Command = list[str]


class Wrong(Exception):
    """A run failed, or printed something that it should not."""


class Skipped(Exception):
    """A workload needs something that is not there."""


@dataclass(frozen=True)
class Settings:
    tidelog: Path
    baseline: Path | None
    """Another build of tidelog, which takes the place of the peers."""
    work: Path
    real: Path
    seed: int
    scale: float
    runs: int
    cap_seconds: float


@dataclass(frozen=True)
class Contest:
    """A workload whose inputs are written. Each system has one command for each instance, to be run in `folder`."""

    folder: Path
    commands: dict[str, list[Command]]
    """By role: `tidelog`, `peer` and perhaps `floor` and the peer with `two workers`."""
    check: Callable[[int, str, str], None]
    """Takes the number of an instance, an output and the peer's output. Raises Wrong unless they say the same."""
    rows: int | None = None


@dataclass(frozen=True)
class Group:
    """Its goals are the least ratios of the peer's wall time to tidelog's: on each workload, and in the geometric mean."""

    part: str
    name: str
    goal_for_each: float
    goal_for_mean: float


@dataclass(frozen=True)
class Entry:
    """A workload, as the command line names it."""

    name: str
    group: Group
    peer: str
    prepare: Callable[[Settings], Contest]
