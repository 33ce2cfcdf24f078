"""Programs, and the calls that run one on whole inputs."""

import json
import os
import subprocess
import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, timedelta, timezone
from typing import Any, Literal

from . import _native
from ._errors import Diagnostic, Error, Warning, diagnostic
from ._flags import arguments, flags_for
from ._results import Answer, Result, Table
from ._values import Input, Path, Time, Value


def _warn(messages: Iterable[object]) -> None:
    for message in messages:
        warnings.warn(str(message), Warning, stacklevel=3)


def _constants(const: Mapping[str, Value] | None) -> tuple[list[str], list[Value]]:
    return list(const or {}), list((const or {}).values())


class Program:
    """A checked program. Any number of calls, reasoners and threads can share it."""

    def __init__(self, native: _native.Program) -> None:
        self._native = native
        self.warnings: list[Diagnostic] = [diagnostic(raw) for raw in native.warnings()]
        """What `tidelog check` warns of."""

    @classmethod
    def compile(cls, text: str, const: Mapping[str, Value] | None = None) -> "Program":
        """Checks the text of a program. `const` overrides its `#const`s."""
        program = cls(_native.Program.compile(text, _constants(const)))
        _warn(program.warnings)
        return program

    @classmethod
    def load(cls, path: Path, const: Mapping[str, Value] | None = None) -> "Program":
        """Like `compile`, for a `.lars` file."""
        program = cls(_native.Program.load(path, _constants(const)))
        _warn(program.warnings)
        return program

    def tick_at(self, time: Time) -> int:
        """The tick in which a time lies, with `#clock`. A time without a zone is in the clock's, and a tick stays."""
        return self._native.tick_of(time.isoformat()) if isinstance(time, date) else time

    def time_of(self, tick: int) -> datetime:
        """The time at which a tick starts, in UTC."""
        microseconds = self._native.time_of(tick)
        if microseconds is None:
            raise Error(f"tick {tick} has no time: that needs a `#clock`, and a year up to 9999")
        return datetime(1970, 1, 1, tzinfo=timezone.utc) + timedelta(microseconds=microseconds)

    def run(
        self,
        inputs: Mapping[str, Input] | None = None,
        *,
        lines: Mapping[str, Path] | None = None,
        facts: Path | Sequence[Path] = (),
        emit: Literal["changes", "new", "all"] = "changes",
        until: Time | str | None = None,
        **options: object,
    ) -> Result:
        """Evaluates each tick, as `tidelog run` does.

        `inputs` has a table for each relation, `lines` raw logs, and `facts` facts files. The other keywords are flags
        of the command, such as `show`, `sorted`, `from_`, `workers`, `bad_rows`, `timeout` and `max_memory`.
        """
        with arguments(inputs, lines, facts, {"emit": emit, "until": until, **options}) as call:
            tables, told, notes = self._native.run(*call)
        _warn(told)
        return Result(((name, Table(table)) for name, table in tables), notes)

    def answers(
        self,
        inputs: Mapping[str, Input] | None = None,
        *,
        lines: Mapping[str, Path] | None = None,
        facts: Path | Sequence[Path] = (),
        at: Time | str | None = None,
        models: int = 1,
        **options: object,
    ) -> list[Answer]:
        """Up to `models` optimal answers at one tick, or all for 0, as `tidelog eval` finds them."""
        with arguments(inputs, lines, facts, {"at": at, "models": models, **options}) as call:
            answers, told, _ = self._native.answers(*call)
        _warn(told)
        return [Answer(found, cost) for found, cost in answers]

    def why(
        self,
        fact: str,
        inputs: Mapping[str, Input] | None = None,
        *,
        lines: Mapping[str, Path] | None = None,
        facts: Path | Sequence[Path] = (),
        at: Time | str | None = None,
        **options: object,
    ) -> str:
        """Why a fact holds at a tick, or why not, as `tidelog why` prints it."""
        with arguments(inputs, lines, facts, {"fact": fact, "at": at, **options}) as call:
            explanation, told, _ = self._native.why(*call)
        _warn(told)
        return explanation


def verify(path: Path, **options: object) -> dict[str, Any]:
    """The object that `tidelog verify --format json` prints for a network. Keywords are flags of that command."""
    # With `-m`, modules in the working directory could hide this package.
    start = "import sys; sys.path[0] = sys.argv.pop(1); from tidelog.__main__ import main; main()"
    command = [sys.executable, "-c", start, os.path.dirname(os.path.dirname(__file__)), "verify", "--format=json"]
    finished = subprocess.run(
        [*command, *flags_for(options), "--", os.fspath(path)], capture_output=True, encoding="utf-8", check=False
    )
    if not finished.stdout:
        raise Error(finished.stderr.removeprefix("error: ").rstrip())
    _warn([finished.stderr.rstrip()] if "warning" in finished.stderr else [])
    verdict: dict[str, Any] = json.loads(finished.stdout)
    return verdict
