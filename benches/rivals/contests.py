"""The commands of tidelog and its peer for each workload, and when their outputs agree."""

import csv
import math
import shlex
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from harness.model import Command, Contest, Entry, Group, Settings, Wrong
from harness.setup import cached_inputs
from rivals.common import Site, Workload
from rivals.workloads import WORKLOADS

HERE = Path(__file__).resolve().parent
NO_ANSWER = "% no answer"

GROUPS = {
    "events": Group("rivals", "events", goal_for_each=0.7, goal_for_mean=1.5),
    "datalog": Group("rivals", "datalog", goal_for_each=1.0, goal_for_mean=5.5),
    "search": Group("rivals", "search", goal_for_each=0.4, goal_for_mean=1.0),
}


def inputs_of(workload: Workload, settings: Settings) -> Path:
    def write(folder: Path) -> None:
        workload.generate(Site(folder, np.random.default_rng(settings.seed), settings.scale, settings.real))

    label = f"{workload.generate.__name__}-seed{settings.seed}-x{settings.scale:g}"
    return cached_inputs(settings.work, label, [HERE / "workloads.py", HERE / "common.py"], write)


def program_of(workload: Workload) -> str:
    return str(HERE / "programs" / f"{workload.name}.lars")


def peer_command(workload: Workload) -> Command:
    peers = HERE / "peers"
    if workload.peer == "duckdb":
        return [sys.executable, str(peers / "run_duckdb.py"), str(peers / f"{workload.name}.sql")]
    if workload.peer == "multi-shot":
        return [sys.executable, str(peers / f"{workload.name}.py")]
    return [sys.executable, str(peers / "run_clingo.py"), program_of(workload)]


def same_cell(ours: str, theirs: str) -> bool:
    """Floats may differ by rounding."""
    try:
        return ours == theirs or ("." in ours and math.isclose(float(ours), float(theirs), rel_tol=1e-9))
    except ValueError:
        return False


def check_rows(ours: list[str], theirs: list[str]) -> None:
    if len(ours) != len(theirs) or not ours:
        raise Wrong(f"tidelog printed {len(ours)} rows and the peer {len(theirs)}")
    for our, their in zip(sorted(ours), sorted(theirs), strict=True):
        if our != their:
            a, b = csv.reader([our, their])
            if len(a) != len(b) or not all(map(same_cell, a, b)):
                raise Wrong(f"tidelog printed `{our}` where the peer printed `{their}`")


def check_answer(output: str, reference: str, peer: Command, inputs: Path) -> None:
    """Any answer of a search is right, so the peer verifies it."""
    has_answer = NO_ANSWER not in output.splitlines()
    if has_answer != (NO_ANSWER not in reference.splitlines()):
        raise Wrong("only one system found an answer")
    if not has_answer:
        return
    with tempfile.TemporaryDirectory() as scratch:
        answer = Path(scratch, "answer")
        answer.write_text(output)
        done = subprocess.run([*peer, "--verify", answer], cwd=inputs, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise Wrong(done.stderr.strip())


def prepare(workload: Workload, settings: Settings) -> Contest:
    inputs = inputs_of(workload, settings)

    def on_each_instance(command: Command) -> list[Command]:
        if workload.peer == "clingo":
            return [[*command, file.name] for file in sorted(inputs.glob("*.facts"))]
        return [command]

    def run_by(tidelog: Path) -> list[Command]:
        return on_each_instance([str(tidelog), "run", program_of(workload), *shlex.split(workload.arguments)])

    peer = on_each_instance(peer_command(workload))

    def check(instance: int, output: str, reference: str) -> None:
        if workload.group == "search":
            check_answer(output, reference, peer[instance], inputs)
            return
        ours, theirs = output.splitlines(), reference.splitlines()
        if workload.peer == "duckdb":
            # tidelog prints a header, and DuckDB does not.
            ours = ours[1:]
            if settings.baseline:
                theirs = theirs[1:]
        check_rows(ours, theirs)

    commands = {"tidelog": run_by(settings.tidelog), "peer": run_by(settings.baseline) if settings.baseline else peer}
    return Contest(inputs, commands, check)


ENTRIES = [Entry(each.name, GROUPS[each.group], each.peer, partial(prepare, each)) for each in WORKLOADS]
