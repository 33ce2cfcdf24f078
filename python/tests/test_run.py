"""`Program` on whole inputs."""

import io
import subprocess
import sys
from datetime import date, datetime, timezone
from pathlib import Path
from typing import Any

import pandas
import polars
import pyarrow
import pytest

import tidelog

RULES = """
#clock 1s "Europe/Berlin".
stream sale(shop: text, price: float, id = #id).
input open(shop).
dear(S, P) :- [last 3] some sale(S, P, _), open(S), P > 2.
#show dear(shop, price).
"""
ROWS = [
    {"Shop": "ab"[n % 2], "time": datetime(2030, 1, 1, 9, 0, n * 7 % 50), "price": n % 5 + 0.5 if n % 6 else None}
    for n in range(200)
]


def rows(table: tidelog.Table) -> list[tuple[Any, ...]]:
    return polars.DataFrame(table).rows()


@pytest.mark.parametrize("emit", ["changes", "new", "all"])
def test_every_kind_of_input_gives_what_the_command_prints(tmp_path: Path, emit: Any) -> None:
    frame = polars.DataFrame(ROWS)
    frame.write_csv(tmp_path / "sales.csv")
    frame.write_parquet(tmp_path / "sales.parquet")
    (tmp_path / "p.lars").write_text(RULES + "open(a; b).")
    command = ["run", "p.lars", "--input", "sale=sales.csv", "--emit", emit, "--sorted", "--format", "csv"]
    script = Path(sys.executable).with_name("tidelog")
    printed = subprocess.run([script, *command], cwd=tmp_path, capture_output=True, check=True).stdout
    expected = polars.read_csv(io.BytesIO(printed), try_parse_dates=True).rows()
    assert len(expected) > 10

    program = tidelog.Program.compile(RULES)
    inputs = [
        frame,
        frame.with_columns(polars.col("Shop").cast(polars.Categorical)),
        pandas.DataFrame(ROWS),
        pyarrow.Table.from_batches(pyarrow.Table.from_pylist(ROWS).to_batches(max_chunksize=33)),
        ROWS,
        tmp_path / "sales.csv",
        str(tmp_path / "sales.parquet"),
    ]
    for sales in inputs:
        result = program.run({"sale": sales, "open": [{"shop": "a"}, {"shop": "b"}]}, emit=emit, sorted=True)
        assert rows(result["dear"]) == expected
        assert result.notes == ["column `price` of `sale` had 34 nulls"]


def test_a_frame_of_many_batches_is_read_whole() -> None:
    frame = polars.select(time=polars.int_range(20_000) // 3, n=polars.int_range(20_000))
    program = tidelog.Program.compile("stream e(n, id = #row). same(N) :- e(N, Id), Id = N + 1.")
    assert rows(program.run({"e": frame[5:].vstack(frame[:5])}, emit="new")["same"]) == []
    assert rows(program.run({"e": frame}, emit="new", sorted=True)["same"]) == frame.rows()


def test_a_column_keeps_its_type_unless_it_has_several() -> None:
    program = tidelog.Program.compile("p(1, 1.5, a, 1). p(null, 2.0, f(b), b).")
    table = pyarrow.table(program.run(sorted=True)["p"])
    assert [str(field.type) for field in table.schema] == ["int64", "double", "large_string", "large_string"]
    assert [list(row.values()) for row in table.to_pylist()] == [[None, 2.0, "f(b)", "b"], [1, 1.5, "a", "1"]]


def test_times_are_timestamps_and_an_empty_table_has_its_types() -> None:
    program = tidelog.Program.compile(
        """#clock 1d. stream loan(days: int). due(now + D) :- loan(D). long(D) :- loan(D), D > 99.
        #show due(time: time). #show long(days)."""
    )
    result = program.run({"loan": [{"date": date(2030, 1, 1), "days": 2}]}, emit="new")
    day = [datetime(2030, 1, n, tzinfo=timezone.utc) for n in (1, 3)]
    assert result["due"].columns == ["time", "time_"]
    assert rows(result["due"]) == [tuple(day)]
    assert result["long"].to_pandas()["days"].dtype == "int64"


def test_keywords_are_the_flags_of_the_command(tmp_path: Path) -> None:
    (tmp_path / "in.facts").write_text("@1 e(1).")
    (tmp_path / "in.log").write_text("2 7\n")
    program = tidelog.Program.compile(
        'stream e(n: int). stream f(n: int) match "(?<time>.) (?<n>.)". p(N) :- [range 3] some (e(N) or f(N)).'
    )
    logs = {"f": tmp_path / "in.log"}
    result = program.run(facts=tmp_path / "in.facts", lines=logs, emit="all", from_=4, until=9, sorted=True)
    assert rows(result["p"]) == [(4, 1), (4, 7), (5, 7)]
    assert list(program.run(facts=[tmp_path / "in.facts"], lines=logs, show="e")) == ["e"]
    with pytest.raises(tidelog.Error, match="--untill"):
        program.run(untill=3)


def test_a_bad_row_is_an_error_or_a_warning() -> None:
    program = tidelog.Program.compile("stream e(n: int). p(N) :- e(N).")
    table = [{"time": 1, "n": "4"}, {"time": 2, "n": "x"}]
    for source in (table, polars.DataFrame(table)):
        with pytest.raises(tidelog.Error, match="^<e>:2: in column `n`, `x` is not a number"):
            program.run({"e": source})
        with pytest.warns(tidelog.Warning, match="`x` is not a number"):
            assert rows(program.run({"e": source}, bad_rows="skip", emit="new")["p"]) == [(1, 4)]


def test_a_run_that_comes_to_nothing_warns() -> None:
    with pytest.warns(tidelog.Warning, match="nothing was evaluated"):
        tidelog.Program.compile("stream e. p :- e.").run()
    with pytest.warns(tidelog.Warning, match="without an answer"):
        result = tidelog.Program.compile("stream e. p :- e. :- p. @3 e.").run()
    assert result.notes[0].startswith("there is no answer at 3")


def test_the_checker_gives_diagnostics_and_warnings() -> None:
    with pytest.raises(tidelog.Error, match="unbound-variable") as raised:
        tidelog.Program.compile("q(1).\np(X) :- not q(X).")
    (found,) = raised.value.diagnostics
    assert (found.code, found.severity, found.line, found.column) == ("unbound-variable", "error", 2, 3)
    with pytest.warns(tidelog.Warning, match="undefined-relation"):
        tidelog.Program.compile("p :- q.")


def test_answers_have_ticks_and_there_may_be_none() -> None:
    program = tidelog.Program.compile("stream e(x). @(now + 2) p(X) :- e(X). :- e(bad).")
    table = [{"t": 1, "x": "a"}, {"t": 2, "x": "bad"}]
    ((fact,),) = program.answers({"e": table}, at=1)
    assert (fact.tick, fact.relation, fact.values, str(fact)) == (3, "p", ("a",), "p(a)")
    assert program.answers({"e": table}) == []


def test_why_keeps_the_constants_and_the_includes_of_the_program(tmp_path: Path) -> None:
    (tmp_path / "p.lars").write_text('#include "lib.lars". #const n = 1.')
    (tmp_path / "lib.lars").write_text("p(n).")
    program = tidelog.Program.load(tmp_path / "p.lars", const={"n": 5})
    (tmp_path / "lib.lars").unlink()
    assert program.why("p(5)").startswith("p(5) holds")
    with pytest.raises(tidelog.Error, match="syntax"):
        program.why("p(")


def test_verify_gives_the_verdict(tmp_path: Path) -> None:
    assert tidelog.verify(Path(__file__).parents[2] / "examples/networks/race.tdn")["verdict"] == "inconsistent"
    with pytest.raises(tidelog.Error, match="^cannot read"):
        tidelog.verify(tmp_path / "missing.tdn")


def test_several_workers_give_what_one_gives() -> None:
    program = tidelog.Program.compile("stream hit(who). busy(W, N) :- N = #count { T : [range 3] @T hit(W) }.")
    rows = [{"time": row // 5, "who": f"user{row % 7}"} for row in range(200)]
    one, three = (pyarrow.table(program.run({"hit": rows}, sorted=True, workers=count)["busy"]) for count in (1, 3))
    assert one.num_rows > 100
    assert three == one
