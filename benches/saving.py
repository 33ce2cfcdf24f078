"""What `--state` costs: `benches/python.sh -m saving [NAME...]`. docs/performance.md has the method.

Each line is a figure and its goal. The exit code is 1 if one is missed.
"""

import argparse
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from compiled.contests import PEER_OF, inputs_of, tidelog_command
from harness import timing
from harness.model import Command, Settings
from harness.setup import REPOSITORY, release_build

STREAMS = [name for name, peer in PEER_OF.items() if peer == "differential"]
# The numbers of `seq` are rows, a thousand in each tick, whose keys never return.
NEW_KEYS = 'stream hit(key = #concat("k", n)) at n / 1000.'
STATES = {
    "memory": "insert seen(K) :- hit(K). again(K) :- hit(K), seen(K). #show again/1.",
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
    seconds: list[list[float]] = [[], []]
    for _ in range(settings.runs):
        for command, times in zip((plain, saving), seconds, strict=True):
            shutil.rmtree(state, ignore_errors=True)
            cost, printed = timing.run([command], inputs, settings)
            if not times and sorted(printed[0].splitlines()) != sorted(lines):
                sys.exit(f"`{shlex.join(command)}` prints other lines")
            times.append(cost.wall_seconds)
    without, with_state = map(min, seconds)
    return at_most(f"{name}: time with checkpoints ({without:.2f} s, {with_state:.2f} s)", with_state / without, 1.15)


def counting(rules: str, rows: int, state: Path, settings: Settings) -> tuple[Command, timing.Cost]:
    """Saves the state after so many rows from a pipe. Returns the command without its input, and what it cost."""
    shutil.rmtree(state, ignore_errors=True)
    (state.parent / "p.lars").write_text(f"{NEW_KEYS} {rules}")
    command = [str(settings.tidelog), "run", "p.lars", "--state", str(state)]
    pipeline = f"(echo n; seq {rows}) | {shlex.join(command)} --input hit=-"
    return command, timing.run([["/bin/sh", "-c", pipeline]], state.parent, settings)[0]


def resuming(kind: str, state: Path, settings: Settings) -> bool:
    """The time is that of a whole run, which loads the state, evaluates a tick and saves again."""
    millions = 2
    command, _ = counting(STATES[kind], millions * 10**6, state, settings)
    commands = [[*command, "--until", str(millions * 1000 + run)] for run in range(settings.runs)]
    seconds = min(timing.run([command], state.parent, settings)[0].wall_seconds for command in commands)
    return at_most(f"resume: seconds for each million facts of {kind}", seconds / millions, 1)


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
    names = [*STREAMS, "resume", "growth"]
    parser = argparse.ArgumentParser("benches/python.sh -m saving", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of: {' '.join(names)}")
    parser.add_argument("--tidelog", type=Path, help="what to time (default: a release build of this checkout)")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the rows of the streaming workloads")
    parser.add_argument("--runs", type=int, default=3, help="runs of each command (default: 3)")
    args = parser.parse_args()
    if unknown := set(args.names).difference(names):
        parser.error(f"no such name: {', '.join(sorted(unknown))}")
    tidelog = (args.tidelog or release_build(REPOSITORY, REPOSITORY / "target") / "tidelog").resolve()
    work = REPOSITORY / "target" / "benches"
    work.mkdir(parents=True, exist_ok=True)
    settings = Settings(tidelog, None, work, work, seed=1, scale=args.scale, runs=args.runs, cap_seconds=3600)
    met = []
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        state = Path(scratch, "state")
        for name in args.names or names:
            if name == "resume":
                met += [resuming(kind, state, settings) for kind in STATES]
            else:
                met.append(growth(state, settings) if name == "growth" else checkpoints(name, state, settings))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
