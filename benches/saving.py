"""What `--state` costs: `benches/python.sh -m saving [NAME...]`. docs/performance.md has the method.

Each line is a figure and its goal. The exit code is 1 if one is missed.
"""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from compiled.contests import PEER_OF, inputs_of, tidelog_command
from harness import timing
from harness.arguments import names_and_settings
from harness.model import Command, Settings

STREAMS = [name for name, peer in PEER_OF.items() if peer == "differential"]
# The numbers of `seq` are rows, a thousand in each tick, whose keys never return.
NEW_KEYS = 'stream hit(key = #concat("k", n)) at n / 1000.'
STATES = {
    "memory": "insert seen(K) :- hit(K). again(K) :- hit(K), seen(K).",
    "a window": "again(K) :- hit(K), @(now - 1) [range 100000] some hit(K).",
}


def at_most(what: str, figure: float, goal: float) -> bool:
    print(f"{what:<64} {figure:6.2f}  at most {goal:g}{'' if figure <= goal else '  MISSED'}", flush=True)
    return figure <= goal


def checkpoints(name: str, state: Path, settings: Settings) -> bool:
    """Both runs stop at the same tick: with `--state` the last one would stay open."""
    inputs = inputs_of(name, settings.work, settings.seed, settings.scale)
    plain = tidelog_command(settings.tidelog, name, inputs)
    lines = timing.run([plain], inputs, settings)[1][0].splitlines()
    plain += ["--until", lines[-1].split()[0]]
    saving = [*plain, "--state", str(state), "--checkpoint-every", "1s"]
    costs: list[list[timing.Cost]] = [[], []]
    for _ in range(settings.runs):
        for command, seen in zip((plain, saving), costs, strict=True):
            shutil.rmtree(state, ignore_errors=True)
            cost, printed = timing.run([command], inputs, settings)
            if not seen and sorted(printed[0].splitlines()) != sorted(lines):
                sys.exit(f"`{shlex.join(command)}` prints other lines")
            seen.append(cost)
    without, saved = ([cost.wall_seconds for cost in seen] for seen in costs)
    what = f"{name}: time (the best runs: {min(without):.2f} s, {min(saved):.2f} s)"
    return at_most(what, timing.median_ratio(saved, without), 1.15)


def counting(rules: str, rows: int, state: Path, settings: Settings) -> tuple[Command, timing.Cost]:
    """Saves the state after so many rows from a pipe. Returns the command without its input, and what it cost."""
    shutil.rmtree(state, ignore_errors=True)
    (state.parent / "p.lars").write_text(f"{NEW_KEYS} {rules}")
    command = [str(settings.tidelog), "run", "p.lars", "--state", str(state)]
    pipeline = f"(echo n; seq {rows}) | {shlex.join(command)} --input hit=-"
    return command, timing.run([["/bin/sh", "-c", pipeline]], state.parent, settings)[0]


def time_to_first_line(command: Command, folder: Path) -> timing.Cost:
    """Kills the run there, so that it does not save."""
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as child:
        if not (child.stdout and child.stdout.readline()):
            sys.exit(f"`{shlex.join(command)}` prints nothing")
        seconds = time.perf_counter() - start
        os.kill(child.pid, signal.SIGKILL)
        usage = os.wait4(child.pid, 0)[2]
    return timing.Cost(seconds, usage.ru_utime + usage.ru_stime)


def resuming(kind: str, state: Path, settings: Settings) -> bool:
    millions = 2
    command, _ = counting(f"{STATES[kind]} beat(now). #show again/1. #show beat/1.", millions * 10**6, state, settings)
    command += ["--until", str(millions * 1000)]
    cost = timing.lowest([time_to_first_line(command, state.parent) for _ in range(min(settings.runs, 3))])
    what = f"resume: seconds for each million facts of {kind} (CPU {cost.cpu_seconds / millions:.2f})"
    return at_most(what, cost.wall_seconds / millions, 1)


def growth(state: Path, settings: Settings) -> bool:
    figures = []
    for rows in (10**7, 10**8):
        _, cost = counting("again(K) :- hit(K), @(now - 1) [range 100] some hit(K).", rows, state, settings)
        figures.append((cost.peak_bytes / 1e6, sum(file.stat().st_size for file in state.iterdir()) / 1e6))
    met = [
        at_most(f"growth: {what} from 10 to 100 million rows ({short:.1f} MB, {long:.1f} MB)", long / short, 1.2)
        for what, short, long in zip(("peak memory", "folder"), *figures, strict=True)
    ]
    return all(met)


def main() -> int:
    names, settings = names_and_settings("saving", __doc__, [*STREAMS, "resume", "growth"], runs=21)
    met = []
    with tempfile.TemporaryDirectory(dir=settings.work) as scratch:
        state = Path(scratch, "state")
        for name in names:
            if name == "resume":
                met += [resuming(kind, state, settings) for kind in STATES]
            else:
                met.append(growth(state, settings) if name == "growth" else checkpoints(name, state, settings))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
