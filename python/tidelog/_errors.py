"""Errors and warnings."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from ._native import Changes

RawDiagnostic: TypeAlias = tuple[str, str, bool, str, str, tuple[int, int], tuple[int, int], str | None]


@dataclass(frozen=True)
class Diagnostic:
    """An error or a warning in a program, with the fields of `tidelog check --format json`."""

    code: str
    severity: str
    message: str
    file: str
    line: int
    column: int
    end_line: int
    end_column: int
    help: str | None
    _rendered: str = field(repr=False)

    def __str__(self) -> str:
        return self._rendered.rstrip()


def diagnostic(raw: RawDiagnostic) -> Diagnostic:
    rendered, code, is_error, message, file, start, end, remedy = raw
    return Diagnostic(code, "error" if is_error else "warning", message, file, *start, *end, remedy, rendered)


class Error(Exception):
    """What went wrong, worded as the command words it."""

    diagnostics: list[Diagnostic]
    """The errors of a program that does not pass the check."""
    finished: "Sequence[Changes]" = ()
    """The changes of the ticks that a reasoner finished before the error."""

    def __init__(self, message: str, diagnostics: Sequence[RawDiagnostic] = ()) -> None:
        super().__init__(message)
        self.diagnostics = [diagnostic(raw) for raw in diagnostics]


class Warning(UserWarning):
    """The category of the warnings about programs and inputs."""
