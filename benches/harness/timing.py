"""Runs the systems of a workload in turn, checks what they print, and keeps the lowest cost of each."""

import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from harness.model import Command, Contest, Entry, Settings, Wrong

MEASURE = Path(__file__).with_name("measure.py")
EXIT_WITHOUT_ANSWER = 3


@dataclass
class Cost:
    wall_seconds: float = 0
    cpu_seconds: float = 0
    peak_bytes: int = 0
    capped: bool = False


@dataclass
class Result:
    """`checked` of the `instances` were finished by all systems, and agreed. After a fault, `costs` is empty."""

    name: str
    group: str
    peer: str
    rows: int | None
    instances: int
    checked: int = 0
    costs: dict[str, Cost] = field(default_factory=dict)
    fault: str | None = None

    def ratios(self) -> dict[str, float]:
        """Of wall times."""
        return {
            f"{a}/{b}": self.costs[a].wall_seconds / self.costs[b].wall_seconds
            for a, b in (("peer", "tidelog"), ("tidelog", "floor"), ("two workers", "tidelog"))
            if a in self.costs and b in self.costs
        }


def run(commands: list[Command], folder: Path, settings: Settings) -> tuple[Cost, list[str]]:
    """Runs the commands in turn until the cap. Returns their cost together, and the outputs of those that ended."""
    cost, outputs = Cost(), []
    with tempfile.TemporaryDirectory(dir=settings.work) as scratch:
        report, printed = Path(scratch, "report"), Path(scratch, "output")
        for command in commands:
            seconds_left = settings.cap_seconds - cost.wall_seconds
            measure = [sys.executable, "-I", "-S", str(MEASURE), str(report), str(seconds_left), *command]
            # Output goes to a file, so that no reader competes for the cores.
            with printed.open("wb") as file:
                done = subprocess.run(
                    measure, cwd=folder, stdin=subprocess.DEVNULL, stdout=file, stderr=subprocess.PIPE, check=False
                )
            errors = " ".join(done.stderr.decode(errors="replace").split())
            if done.returncode != 0:
                raise Wrong(f"cannot run `{shlex.join(command)}`: {errors[-300:]}")
            code, wall, cpu, peak = report.read_text().split()
            cost.wall_seconds += float(wall)
            cost.cpu_seconds += float(cpu)
            cost.peak_bytes = max(cost.peak_bytes, int(peak))
            if cost.wall_seconds >= settings.cap_seconds:
                cost.wall_seconds, cost.capped = settings.cap_seconds, True
                break
            output = printed.read_text(encoding="utf-8", errors="replace")
            is_tidelog = Path(command[0]) in (settings.tidelog, settings.baseline)
            expected = EXIT_WITHOUT_ANSWER if is_tidelog and " no answer\n" in output else 0
            if int(code) != expected:
                raise Wrong(f"exit {code}, not {expected}, from `{shlex.join(command)}` in {folder}: {errors[:300]}")
            outputs.append(output)
    return cost, outputs


def check(contest: Contest, role: str, outputs: list[str], references: list[str]) -> None:
    for instance, (output, reference) in enumerate(zip(outputs, references, strict=False)):
        try:
            contest.check(instance, output, reference)
        except Wrong as wrong:
            command = shlex.join(contest.commands[role][instance])
            raise Wrong(f"{wrong}, from `{command}` in {contest.folder}") from None


def lowest(costs: list[Cost]) -> Cost:
    return Cost(
        min(cost.wall_seconds for cost in costs),
        min(cost.cpu_seconds for cost in costs),
        min(cost.peak_bytes for cost in costs),
        all(cost.capped for cost in costs),
    )


def median_ratio(above: list[float], below: list[float]) -> float:
    """Of figures that were taken in turn. A change in the machine's speed then spoils one round, not the result."""
    return median(one / other for one, other in zip(above, below, strict=True))


def compare(entry: Entry, settings: Settings) -> Result:
    """The first round is checked, and tidelog must print the same in the others. Who reaches the cap is not run again."""
    contest = entry.prepare(settings)
    peer = "baseline" if settings.baseline else entry.peer
    result = Result(entry.name, entry.group.name, peer, contest.rows, instances=len(contest.commands["tidelog"]))
    costs: dict[str, list[Cost]] = {}
    first: dict[str, list[str]] = {}
    try:
        for role, commands in contest.commands.items():
            cost, first[role] = run(commands, contest.folder, settings)
            costs[role] = [cost]
        for role, outputs in first.items():
            if role != "peer":
                check(contest, role, outputs, first["peer"])
        result.checked = min(map(len, first.values()))

        for _ in range(settings.runs - 1):
            for role, commands in contest.commands.items():
                if costs[role][-1].capped:
                    continue
                cost, outputs = run(commands, contest.folder, settings)
                if role == "tidelog" and outputs != first[role][: len(outputs)]:
                    raise Wrong(f"`{shlex.join(commands[0])}` in {contest.folder} did not print the same in every run")
                costs[role].append(cost)
    except Wrong as wrong:
        result.fault = str(wrong)
        return result
    result.costs = {role: lowest(seen) for role, seen in costs.items()}
    return result
