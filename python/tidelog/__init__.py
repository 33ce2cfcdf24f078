"""A rule language for data that keeps arriving: Datalog and answer sets, with windows and time."""

from ._errors import Diagnostic, Error, Warning
from ._native import Changes, Compound, Fact
from ._program import Program, verify
from ._reasoner import Reasoner
from ._results import Answer, Result, Table

__all__ = [
    "Answer",
    "Changes",
    "Compound",
    "Diagnostic",
    "Error",
    "Fact",
    "Program",
    "Reasoner",
    "Result",
    "Table",
    "Warning",
    "verify",
]

# Tracebacks should name them as users write them.
Error.__module__ = Warning.__module__ = __name__
