"""The types of what goes into a program."""

import os
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Protocol, TypeAlias

from ._native import Compound

Value: TypeAlias = int | float | str | tuple["Value", ...] | Compound | None
Path: TypeAlias = str | os.PathLike[str]
Time: TypeAlias = int | date


class Frame(Protocol):
    """A table of pandas, polars, pyarrow, DuckDB or any other library that speaks Arrow."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


Input: TypeAlias = Path | Frame | Sequence[Mapping[str, object]]
