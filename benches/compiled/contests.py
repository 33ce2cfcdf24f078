"""The commands of tidelog, the peer and the floor for each workload.

A window size or threshold stands in the program, the peers (`params` in `peers/src/lib.rs`, `peers/colour.py`),
`naive.py` and, for `colour`, `outputs.py`. After changing one, run `benches/run --self-check`.
"""

import sys
from functools import partial
from pathlib import Path

from compiled import generate, naive, outputs
from harness import timing
from harness.model import Command, Contest, Entry, Group, Settings, Wrong
from harness.setup import cached_inputs, release_build

HERE = Path(__file__).resolve().parent
SELF_CHECK_SEEDS = 5

GROUP_OF_PEER = {
    "differential": Group("compiled", "streams", goal_for_each=1.3, goal_for_mean=5.5),
    "ascent": Group("compiled", "fixpoints", goal_for_each=1.1, goal_for_mean=1.9),
    "clingo": Group("compiled", "colouring", goal_for_each=7.0, goal_for_mean=7.0),
}
PEER_OF = {
    **dict.fromkeys(("join", "reach", "silent", "steady", "burst", "trams"), "differential"),
    **dict.fromkeys(("closure", "samegen", "pointsto"), "ascent"),
    "colour": "clingo",
}


def inputs_of(name: str, work: Path, seed: int, scale: float | None) -> Path:
    """Without a scale, the inputs are tiny."""
    label = f"{name}-seed{seed}-{'tiny' if scale is None else f'x{scale:g}'}"
    return cached_inputs(work, label, [HERE / "generate.py"], partial(generate.write, name, seed, scale))


def tidelog_command(tidelog: Path, name: str, inputs: Path) -> Command:
    tables = [word for file in sorted(inputs.glob("*.csv")) for word in ("--input", f"{file.stem}={file.name}")]
    return [str(tidelog), "run", str(HERE / "programs" / f"{name}.lars"), *tables, "--lateness", "0"]


def peer_command(peer: str, name: str, inputs: Path, work: Path) -> Command:
    if peer == "clingo":
        return [sys.executable, str(HERE / "peers" / "colour.py"), str(inputs)]
    return [str(release_build(HERE / "peers", work / "peers") / peer), name, str(inputs)]


def count_rows(inputs: Path) -> int:
    return sum(file.read_bytes().count(b"\n") - 1 for file in inputs.glob("*.csv"))


def contest_on(inputs: Path, name: str, settings: Settings) -> Contest:
    commands = {"tidelog": [tidelog_command(settings.tidelog, name, inputs)]}
    if settings.baseline:
        commands["peer"] = [tidelog_command(settings.baseline, name, inputs)]
    else:
        commands["peer"] = [peer_command(PEER_OF[name], name, inputs, settings.work)]
        commands["floor"] = [peer_command("floor", name, inputs, settings.work)]
        if PEER_OF[name] == "differential":
            commands["two workers"] = [[*commands["peer"][0], "2"]]

    def check(_instance: int, output: str, reference: str) -> None:
        outputs.check(name, inputs, output, reference)

    return Contest(inputs, commands, check, count_rows(inputs))


def prepare(name: str, settings: Settings) -> Contest:
    return contest_on(inputs_of(name, settings.work, settings.seed, settings.scale), name, settings)


def self_check(name: str, settings: Settings) -> None:
    """Holds everything that implements a workload against the naive reading. Raises Wrong at the first fault."""
    for seed in range(settings.seed, settings.seed + SELF_CHECK_SEEDS):
        inputs = inputs_of(name, settings.work, seed, scale=None)
        contest = contest_on(inputs, name, settings)
        if name in naive.TIMELESS and not settings.baseline:
            contest.commands["differential"] = [peer_command("differential", name, inputs, settings.work)]
        reference = naive.run(name, inputs)
        for role, commands in contest.commands.items():
            cost, printed = timing.run(commands, inputs, settings)
            if cost.capped:
                raise Wrong(f"{role} did not end within {settings.cap_seconds:g} s on {inputs}")
            timing.check(contest, role, printed, [reference])


ENTRIES = [Entry(name, GROUP_OF_PEER[peer], peer, partial(prepare, name)) for name, peer in PEER_OF.items()]
