"""A program that is running on a stream."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date

from . import _native
from ._flags import flags_for
from ._native import Changes, Fact
from ._program import Program
from ._values import Path, Time, Value

Row = Sequence[Value | date]


class Reasoner:
    """Takes facts in the order of their ticks, and tells what changes. With `#clock`, a datetime stands for its tick.

    `max_memory` is in bytes, or text such as `"64M"`. `timeout` is in seconds, for each call. After a limit or a
    `KeyboardInterrupt` the reasoner has stopped inside a tick, and cannot go on.
    """

    def __init__(self, program: Program, *, max_memory: int | str | None = None, timeout: float | None = None) -> None:
        self.program = program
        self._native = _native.Reasoner(program._native, flags_for({"max_memory": max_memory, "timeout": timeout}))

    @classmethod
    def restore(
        cls,
        program: Program,
        folder: Path,
        inputs: Mapping[str, Iterable[Row]] | None = None,
        *,
        max_memory: int | str | None = None,
        timeout: float | None = None,
    ) -> "Reasoner":
        """Goes on from what `save` or `tidelog run --state` has left. `inputs` has the rows of `input` relations again."""
        reasoner = cls(program, max_memory=max_memory, timeout=timeout)
        for relation, rows in (inputs or {}).items():
            for row in rows:
                reasoner.add(relation, row)
        reasoner._native.resume(folder)
        return reasoner

    def _values(self, row: Row) -> list[Value]:
        if isinstance(row, str):
            raise TypeError(f"the values of a fact are a tuple, as in ({row!r},)")
        return [self.program.tick_at(value) if isinstance(value, date) else value for value in row]

    def add(self, relation: str, values: Row = ()) -> None:
        """Adds a fact of an `input`, or to the first contents of a `table`. These come before the first tick."""
        self._native.add(relation, self._values(values))

    def push(self, time: Time, relation: str, values: Row = ()) -> None:
        """Adds a fact of a `stream`, or one that holds in a `table` from this tick on."""
        self._native.push(self.program.tick_at(time), relation, self._values(values))

    def remove(self, time: Time, relation: str, values: Row = ()) -> None:
        """Takes a fact out of a `table` from this tick on."""
        self._native.remove(self.program.tick_at(time), relation, self._values(values))

    def advance(self, time: Time) -> list[Changes]:
        """Completes the ticks up to this one, and returns the changes that this settles."""
        return self._native.advance(self.program.tick_at(time))

    def finish(self) -> list[Changes]:
        """Ends the input, and returns the changes that looking ahead has held back."""
        return self._native.finish()

    @property
    def tick(self) -> int | None:
        """The last tick that is settled."""
        return self._native.tick()

    def facts(self) -> list[Fact]:
        """The shown facts that hold at that tick, in no particular order."""
        return self._native.facts()

    def save(self, folder: Path) -> None:
        """Saves all that later ticks need, in the format of `tidelog run --state`."""
        self._native.save(folder)
