"""What workers gain: `benches/python.sh -m workers [NAME...]`. docs/scaling.md has the method."""

import re
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from compiled.contests import inputs_of, tidelog_command
from harness import timing
from harness.arguments import names_and_settings
from harness.model import Command, Settings

NAMES = ["join", "burst", "trams", "closure", "silent", "steady", "reach"]


def seconds(command: Command, inputs: Path, settings: Settings) -> list[list[float]]:
    """The wall times of each round with one worker, with two, and with the default. All must print the same lines."""
    commands = [[*command, "--workers", workers] for workers in ("1", "2", "auto")]
    rounds = [[timing.run([each], inputs, settings) for each in commands] for _ in range(settings.runs)]
    one, *others = [sorted(printed[0].splitlines()) for _, printed in rounds[0]]
    if any(lines != one for lines in others):
        sys.exit(f"{command[2]} prints other lines on several workers")
    return [[cost.wall_seconds for cost, _ in runs] for runs in zip(*rounds, strict=True)]


def figures(label: str, statistics: str) -> list[float]:
    return [float(figure) for figure in re.findall(rf"^{label} +([\d.]+) ", statistics, re.MULTILINE)]


def statistics_of(command: Command, inputs: Path) -> str:
    run = subprocess.run(
        [*command, "--stats"], cwd=inputs, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=True
    )
    return run.stderr


def busiest(command: Command, inputs: Path, settings: Settings) -> list[list[float]]:
    """The processor times of the busiest worker in each round, among one, four and eight."""
    commands = [[*command, "--workers", workers] for workers in ("1", "4", "8")]
    rounds = [[statistics_of(each, inputs) for each in commands] for _ in range(settings.runs)]
    return [[max(figures(r"worker \d+", run)) for run in runs] for runs in zip(*rounds, strict=True)]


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


def ratios(above: list[float], below: list[float], style: str) -> str:
    return f"{timing.median_ratio(above, below):{style}} ({min(above) / min(below):{style}})"


def main() -> None:
    names, settings = names_and_settings("workers", __doc__, NAMES, runs=15)
    print("The median of the rounds' ratios, and in brackets the ratio of the best runs.")
    print("workload  one worker  two, times as fast         auto  busiest of 4         of 8")
    for name in names:
        inputs = inputs_of(name, settings.work, settings.seed, settings.scale)
        command = tidelog_command(settings.tidelog, name, inputs)
        one, two, auto = seconds(command, inputs, settings)
        alone, of_four, of_eight = busiest(command, inputs, settings)
        speed = f"{median(one):8.2f} s  {ratios(one, two, '.2f'):>18}  {ratios(one, auto, '.2f')}"
        shares = f"{ratios(of_four, alone, '.0%'):>12}  {ratios(of_eight, alone, '.0%'):>11}"
        print(f"{name:<8}  {speed}  {shares}", flush=True)
        if name == "closure":
            print(
                f"{name:<8}  on four processes, each has at most {memory_share(command, 4, inputs):.0%} of the memory"
            )


if __name__ == "__main__":
    main()
