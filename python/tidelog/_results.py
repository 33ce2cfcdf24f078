"""What a program gives for a whole input."""

from collections.abc import Iterable
from typing import Any

from . import _native


class Table:
    """The lines of one relation, with the columns of `--format csv`. Any library that speaks Arrow takes it."""

    def __init__(self, native: _native.Table) -> None:
        self._native = native

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return self._native.columns

    def __len__(self) -> int:
        return len(self._native)

    def __repr__(self) -> str:
        return f"Table(columns={self.columns}, rows={len(self)})"

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._native.stream()

    def to_pandas(self) -> Any:
        """A pandas frame. It needs pandas and pyarrow."""
        import pyarrow

        return pyarrow.table(self).to_pandas()


class Result(dict[str, Table]):
    """A table for each shown relation, by its name, or as `name/arity` if several have that name."""

    def __init__(self, tables: Iterable[tuple[str, Table]], notes: list[str]) -> None:
        super().__init__(tables)
        self.notes = notes
        """What the command would note at the end, such as the number of nulls in each column."""


class Answer(list[_native.Fact]):
    """The shown facts of one answer, sorted."""

    def __init__(self, facts: Iterable[_native.Fact], cost: list[int]) -> None:
        super().__init__(facts)
        self.cost = cost
        """What it costs, from the highest priority down; empty if there is nothing to optimise."""
