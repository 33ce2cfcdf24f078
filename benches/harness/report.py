"""The table of results, the means of each group, and the goals that were missed."""

from collections import defaultdict
from statistics import geometric_mean

from harness.model import Entry
from harness.timing import Result

Means = dict[str, dict[str, float]]


def header() -> str:
    costs = "".join(f" | {role + ' wall':>12} {'CPU':>7} {'MB':>5}" for role in ("tidelog", "peer"))
    return f"{'workload':<10} {'group':<9} {'peer':<12}{costs} | peer/tidelog | tidelog/floor | two workers/tidelog"


def line(result: Result) -> str:
    text = f"{result.name:<10} {result.group:<9} {result.peer:<12}"
    if result.fault:
        return f"{text} FAILED: {result.fault}"
    for cost in (result.costs["tidelog"], result.costs["peer"]):
        wall = f"{'>' if cost.capped else ''}{cost.wall_seconds:.3f}"
        text += f" | {wall:>12} {cost.cpu_seconds:7.3f} {cost.peak_bytes / 1e6:5.0f}"
    for title, ratio in result.ratios().items():
        text += f" | {ratio:{len(title)}.3f}"
    if any(cost.capped for cost in result.costs.values()):
        text += f"  CAPPED, {result.checked} of {result.instances} checked"
    return text


def group_means(results: list[Result]) -> Means:
    """For each group, the geometric mean of each ratio over the workloads that were timed."""
    ratios: defaultdict[str, defaultdict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for result in results:
        for title, ratio in result.ratios().items():
            ratios[result.group][title].append(ratio)
    return {group: {title: geometric_mean(each) for title, each in of.items()} for group, of in ratios.items()}


def means_line(group: str, means: dict[str, float]) -> str:
    return f"geometric mean of {group}: " + ", ".join(f"{title} {mean:.2f}" for title, mean in means.items())


def missed_goals(results: list[Result], catalogue: list[Entry]) -> list[str]:
    """The goal for a mean is judged only if its whole group was timed."""
    ratios = {result.name: result.ratios()["peer/tidelog"] for result in results if not result.fault}
    judged = [
        (entry.name, ratios[entry.name], entry.group.goal_for_each) for entry in catalogue if entry.name in ratios
    ]
    for group in dict.fromkeys(entry.group for entry in catalogue):
        names = [entry.name for entry in catalogue if entry.group == group]
        if all(name in ratios for name in names):
            mean = geometric_mean(ratios[name] for name in names)
            judged.append((f"the mean of {group.name}", mean, group.goal_for_mean))
    return [f"{what}: {ratio:.3f}, below {goal}" for what, ratio, goal in judged if ratio < goal]
