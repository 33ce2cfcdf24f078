"""Checks tidelog's output against that of other systems, and times it beside them. docs/performance.md has the method.

Exit codes: 0 success; 1 a wrong output, a failed run or, with --goals, a missed goal; 2 wrong usage.
"""

import argparse
import json
import math
import shutil
import sys
from dataclasses import asdict
from pathlib import Path

import compiled.contests
import rivals.contests
from harness import report, timing
from harness.model import Entry, Settings, Skipped, Wrong
from harness.setup import REPOSITORY, release_build, say

CATALOGUE = [*compiled.contests.ENTRIES, *rivals.contests.ENTRIES]


def names_of(entry: Entry) -> set[str]:
    return {entry.group.part, entry.group.name, entry.name}


def listing() -> str:
    lines = ["parts, groups and workloads:"]
    for group in dict.fromkeys(entry.group for entry in CATALOGUE):
        workloads = " ".join(entry.name for entry in CATALOGUE if entry.group == group)
        lines.append(f"  {group.part:<9} {group.name:<10} {workloads}")
    return "\n".join(lines)


def executable(text: str) -> Path:
    found = shutil.which(text) or shutil.which(Path(text).absolute())
    if not found:
        raise argparse.ArgumentTypeError(f"{text!r} is not an executable file")
    return Path(found).absolute()


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError("must be above 0")
    return float(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "benches/run", description=__doc__, epilog=listing(), formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="parts, groups or workloads (default: all)")
    add("--tidelog", type=executable, metavar="PATH", help="what to time (default: a release build of this checkout)")
    add("--scale", type=positive, default=1.0, metavar="X", help="multiplies the rows, or the instances of a search")
    add("--seed", type=int, default=1, metavar="N", help="gives other inputs (default: 1)")
    add("--runs", type=int, default=3, metavar="N", help="runs of each system (default: 3)")
    add("--cap", type=positive, default=20.0, metavar="SECONDS", help="when a run is given up (default: 20)")
    add("--real", type=Path, metavar="DIR", help="the real data (default: ../shared/real, beside the checkout)")
    add("--work", type=Path, metavar="DIR", help="where inputs and peers are kept (default: target/benches)")
    add("--json", action="store_true", help="print one JSON object, and the table on standard error")
    add("--baseline", type=executable, metavar="PATH", help="time another build of tidelog in place of the peers")
    add("--goals", action="store_true", help="exit 1 unless tidelog reaches the goals")
    add("--self-check", action="store_true", help="time nothing; hold `compiled` against a naive reading of it")
    args = parser.parse_intermixed_args()
    if args.runs < 1 or args.seed < 0:
        parser.error("--runs must be at least 1, and --seed must not be negative")
    if args.goals and (args.baseline or args.self_check):
        parser.error("--goals goes with neither --baseline nor --self-check")
    offered = compiled.contests.ENTRIES if args.self_check else CATALOGUE
    if unknown := set(args.names).difference(*map(names_of, offered)):
        where = " in `compiled`" if args.self_check else ""
        parser.error(f"no such part, group or workload{where}: {', '.join(sorted(unknown))}")
    args.entries = [entry for entry in offered if not args.names or names_of(entry) & set(args.names)]
    return args


def self_check(entries: list[Entry], settings: Settings) -> dict[str, str | None]:
    """Returns the fault of each workload, if it has one."""
    faults: dict[str, str | None] = {}
    for entry in entries:
        try:
            compiled.contests.self_check(entry.name, settings)
            faults[entry.name] = None
        except Wrong as wrong:
            faults[entry.name] = str(wrong)
    return faults


def main() -> int:
    args = parse_arguments()
    settings = Settings(
        tidelog=args.tidelog or release_build(REPOSITORY, REPOSITORY / "target") / "tidelog",
        baseline=args.baseline,
        work=(args.work or REPOSITORY / "target" / "benches").resolve(),
        real=(args.real or REPOSITORY.parent / "shared" / "real").resolve(),
        seed=args.seed,
        scale=args.scale,
        runs=args.runs,
        cap_seconds=args.cap,
    )
    settings.work.mkdir(parents=True, exist_ok=True)

    if args.self_check:
        faults = self_check(args.entries, settings)
        lines = [f"{name}: FAILED: {fault}" if fault else f"{name}: ok" for name, fault in faults.items()]
        print(json.dumps({"faults": faults}) if args.json else "\n".join(lines))
        return int(any(faults.values()))

    table = sys.stderr if args.json else sys.stdout
    print(report.header(), file=table, flush=True)
    results, skipped = [], []
    for entry in args.entries:
        try:
            results.append(timing.compare(entry, settings))
            print(report.line(results[-1]), file=table, flush=True)
        except Skipped as reason:
            say(f"note: {entry.name} is skipped: {reason}")
            skipped.append(entry.name)
    means = report.group_means(results)
    for group, of_group in means.items():
        print(report.means_line(group, of_group), file=table, flush=True)

    missed = [] if settings.baseline else report.missed_goals(results, CATALOGUE)
    if args.json:
        figures = {"seed": args.seed, "scale": args.scale, "runs": args.runs, "cap": args.cap}
        figures["workloads"] = [asdict(result) | {"ratios": result.ratios()} for result in results]
        print(json.dumps(figures | {"skipped": skipped, "means": means, "missed_goals": missed}))
    if args.goals and missed:
        say("\n".join(f"goal missed: {goal}" for goal in missed))
        return 1
    return int(any(result.fault for result in results))


if __name__ == "__main__":
    sys.exit(main())
