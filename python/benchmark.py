"""Times one query on the same rows as CSV, as Parquet and as a polars frame. It needs polars, and a release build."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import polars

import tidelog

ROWS = 4_000_000
RUNS = 5
RULES = """
#clock 1s.
stream request(service: text, status: int, secs: float, id = #id).
slow(S, N) :- N = #count { I : [each 1min] some request(S, 500, X, I), X > 0.5 }.
"""


def least_seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    """The command is the one that the package installs, unless the first argument names another."""
    command = Path(sys.argv[1]).absolute() if len(sys.argv) > 1 else Path(sys.executable).with_name("tidelog")
    row = polars.int_range(ROWS)
    frame = polars.select(
        time=polars.from_epoch(1_900_000_000 + row // 50),
        service=polars.format("service-{}", row.hash(1) % 200),
        status=polars.when(row.hash(2) % 20 == 0).then(500).otherwise(200),
        secs=row.hash(3) % 1000 / 1000,
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "p.lars").write_text(RULES)
        frame.write_csv(folder / "csv")
        frame.write_parquet(folder / "parquet")

        def run(file: str) -> None:
            arguments = [str(command), "run", "p.lars", "--input", f"request={file}"]
            subprocess.run(arguments, cwd=folder, capture_output=True, check=True)

        seconds = {
            "command on CSV": least_seconds(lambda: run("csv")),
            "command on Parquet": least_seconds(lambda: run("parquet")),
            "run on a frame": least_seconds(lambda: tidelog.Program.compile(RULES).run({"request": frame})),
        }
    for way, taken in seconds.items():
        print(f"{way:20} {taken:6.3f} s  {taken / seconds['command on CSV']:5.2f} of the time on CSV")


if __name__ == "__main__":
    main()
