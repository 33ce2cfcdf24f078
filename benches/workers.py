"""What workers gain: `benches/python.sh -m workers [NAME...]`. docs/scaling.md has the method."""

import re
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from compiled.contests import inputs_of, tidelog_command
from harness import timing
from harness.arguments import names_and_settings
from harness.model import Command, Settings

NAMES = ["join", "burst", "trams", "closure", "silent", "steady", "reach"]


def seconds(command: Command, inputs: Path, settings: Settings) -> list[float]:
    """The least wall time with one worker, with two, and with the default. All must print the same lines."""
    commands = [[*command, "--workers", workers] for workers in ("1", "2", "auto")]
    rounds = [[timing.run([each], inputs, settings) for each in commands] for _ in range(settings.runs)]
    one, *others = [sorted(printed[0].splitlines()) for _, printed in rounds[0]]
    if any(lines != one for lines in others):
        sys.exit(f"{command[2]} prints other lines on several workers")
    return [min(cost.wall_seconds for cost, _ in runs) for runs in zip(*rounds, strict=True)]


def figures(label: str, statistics: str) -> list[float]:
    return [float(figure) for figure in re.findall(rf"^{label} +([\d.]+) ", statistics, re.MULTILINE)]


def statistics_of(command: Command, inputs: Path) -> str:
    run = subprocess.run(
        [*command, "--stats"], cwd=inputs, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=True
    )
    return run.stderr


def busiest(command: Command, workers: int, inputs: Path) -> float:
    return max(figures(r"worker \d+", statistics_of([*command, "--workers", str(workers)], inputs)))


def memory_share(command: Command, processes: int, inputs: Path) -> float:
    """The highest peak memory of so many processes on loopback, over that of one."""
    with ExitStack() as sockets:
        free = [sockets.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(processes)]
        cluster = ["--workers", "1", "--cluster", ",".join(f"127.0.0.1:{each.getsockname()[1]}" for each in free)]
    others = [
        subprocess.Popen([*command[:3], *cluster, "--process", str(process)], stderr=subprocess.PIPE, text=True)
        for process in range(1, processes)
    ]
    printed = statistics_of([*command, *cluster, "--process", "0"], inputs)
    printed += "".join(other.communicate()[1] for other in others)
    return (
        max(figures("peak memory", printed))
        / figures("peak memory", statistics_of([*command, "--workers", "1"], inputs))[0]
    )


def main() -> None:
    names, settings = names_and_settings("workers", __doc__, NAMES, runs=5)
    print("workload  one worker  two, times as fast  auto  busiest of 4  of 8")
    for name in names:
        inputs = inputs_of(name, settings.work, settings.seed, settings.scale)
        command = tidelog_command(settings.tidelog, name, inputs)
        one, two, auto = seconds(command, inputs, settings)
        alone, of_four, of_eight = (busiest(command, workers, inputs) for workers in (1, 4, 8))
        speed = f"{one:8.2f} s  {one / two:18.2f}  {one / auto:4.2f}"
        print(f"{name:<8}  {speed}  {of_four / alone:12.0%}  {of_eight / alone:4.0%}", flush=True)
        if name == "closure":
            print(
                f"{name:<8}  on four processes, each has at most {memory_share(command, 4, inputs):.0%} of the memory"
            )


if __name__ == "__main__":
    main()
