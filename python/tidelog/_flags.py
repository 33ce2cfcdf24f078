"""Turns keywords and inputs into the flags of a command."""

import json
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, time
from decimal import Decimal

from ._errors import Error
from ._values import Input, Path


def flags_for(options: Mapping[str, object]) -> list[str]:
    """`bad_rows="skip"` is `--bad-rows=skip`, `True` a flag alone, and a list the flag for each of its items."""
    flags = []
    for keyword, given in options.items():
        flag = "--" + keyword.rstrip("_").replace("_", "-")
        for value in given if isinstance(given, list | tuple) else [given]:
            if value is True:
                flags.append(flag)
            elif value is not None and value is not False:
                flags.append(f"{flag}={value.isoformat() if isinstance(value, date) else value}")
    return flags


def _as_json(value: object) -> object:
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal):
        return float(value)
    raise TypeError(f"a row cannot hold a {type(value).__name__}")


@contextmanager
def arguments(
    inputs: Mapping[str, Input] | None,
    lines: Mapping[str, Path] | None,
    facts: Path | Sequence[Path],
    options: Mapping[str, object],
) -> Iterator[tuple[list[str], dict[str, object]]]:
    """The flags for a call, and the frames that they name. A list of dicts is read as the JSON Lines that it stands for."""
    flags = flags_for(options)
    frames: dict[str, object] = {}
    with tempfile.TemporaryDirectory(prefix="tidelog-") as folder:
        for relation, source in (inputs or {}).items():
            name = f"<{relation}>"
            if isinstance(source, (str, os.PathLike)):
                name = os.fspath(source)
            elif hasattr(source, "__arrow_c_stream__"):
                frames[name] = source
            elif isinstance(source, Sequence):
                name = os.path.join(folder, f"rows-{len(flags)}")
                with open(name, "w", encoding="utf-8") as file:
                    file.writelines(json.dumps(row, default=_as_json) + "\n" for row in source)
            else:
                kind = type(source).__name__
                raise TypeError(f"the input for `{relation}` is a path, a frame or a list of dicts, not a {kind}")
            flags.append(f"--input={relation}={name}")
        written = [flag.split("=", 2)[1:] for flag in flags if folder in flag]
        flags += [f"--lines={relation}={os.fspath(path)}" for relation, path in (lines or {}).items()]
        paths = [facts] if isinstance(facts, (str, os.PathLike)) else facts
        flags += ["--", *(os.fspath(path) for path in paths)]
        try:
            yield flags, frames
        except Error as error:
            for relation, name in reversed(written):
                error.args = (error.args[0].replace(name, f"<{relation}>"),)
            raise
