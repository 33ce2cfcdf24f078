"""`Reasoner`, values and limits."""

import _thread
import signal
import threading
from collections.abc import Callable
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import pytest

import tidelog

ENDLESS = "stream go. stream ping. seen :- ping. n(0) :- go. n(X + 1) :- n(X). #show seen/0. #show n/1."


def reasoner(text: str, **limits: Any) -> tidelog.Reasoner:
    return tidelog.Reasoner(tidelog.Program.compile(text), **limits)


def test_values_come_back_as_they_went_in() -> None:
    values = (1, 2.0, "Zoë", None, (1, ("a", None)), tidelog.Compound("point", (1, tidelog.Compound("f", ["x"]))))
    running = reasoner("stream e(a, b, c, d, e, f). #show e/6.")
    running.push(0, "e", values)
    (fact,) = running.advance(0)[0].added
    assert fact.values == values
    assert str(fact) == 'e(1,2.0,"Zoë",null,(1,(a,null)),point(1,f(x)))'
    assert running.facts() == [fact]


def test_a_refused_call_changes_nothing() -> None:
    running = reasoner("stream e(n: int). p(N) :- e(N).")
    running.advance(3)
    for tick, values, cause in [(3, (1,), "too late"), (4, ("a",), "does not fit"), (4, (2**70,), "64 bits")]:
        with pytest.raises(tidelog.Error, match=cause):
            running.push(tick, "e", values)
    for wrong in ("a", ([1],)):
        with pytest.raises(TypeError):
            running.push(4, "e", wrong)
    running.push(4, "e", (7,))
    assert repr(running.finish()) == "[Changes(tick=4, added=[p(7)], removed=[])]"
    with pytest.raises(tidelog.Error, match="has ended"):
        running.advance(5)


def test_a_datetime_stands_for_its_tick() -> None:
    running = reasoner('#clock 1h "Asia/Tokyo". table open(until: time). late :- open(U), now > U.')
    start = datetime(2030, 1, 1, tzinfo=timezone.utc)
    running.push(start, "open", (datetime(2030, 1, 1, 11),))
    running.remove(start.replace(hour=5), "open", (start.replace(hour=2),))
    changes = running.advance(start.replace(hour=9))
    assert [running.program.time_of(change.tick).hour for change in changes] == [3, 5]


def test_a_restored_reasoner_goes_on(tmp_path: Path) -> None:
    program = tidelog.Program.compile("stream e(x). input ok(x). p(X) :- [range 5] some e(X), ok(X).")
    first = tidelog.Reasoner(program)
    first.add("ok", ("a",))
    first.push(1, "e", ("a",))
    first.advance(2)
    first.save(tmp_path / "state")
    second = tidelog.Reasoner.restore(program, tmp_path / "state", {"ok": [("a",)]})
    assert (second.tick, repr(second.advance(9))) == (2, "[Changes(tick=7, added=[], removed=[p(a)])]")


@pytest.mark.parametrize(("limit", "cause"), [({"max_memory": "2M"}, "memory limit"), ({"timeout": 0.3}, "time limit")])
def test_a_limit_is_an_error(limit: dict[str, Any], cause: str) -> None:
    running = reasoner(ENDLESS, **limit)
    running.push(1, "ping")
    running.advance(1)
    running.push(2, "go")
    with pytest.raises(tidelog.Error, match=cause):
        running.advance(2)
    with pytest.raises(tidelog.Error, match=cause):
        tidelog.Program.compile(ENDLESS + " @2 go.").run(**limit)


def test_the_ticks_before_an_error_are_not_lost() -> None:
    running = reasoner("stream e(n). p(N * N) :- e(N).")
    running.push(1, "e", (3,))
    running.push(5, "e", (2**40,))
    with pytest.raises(tidelog.Error, match="overflow") as raised:
        running.advance(9)
    assert [change.tick for change in raised.value.finished] == [1, 2]


@pytest.mark.parametrize(
    "call", [lambda it: it.run(), lambda it: it.answers(), lambda it: tidelog.Reasoner(it).advance(0)]
)
def test_ctrl_c_stops_an_evaluation_while_other_threads_run(call: Callable[[tidelog.Program], object]) -> None:
    program = tidelog.Program.compile(ENDLESS + " @0 go.")
    # Tests that were started in the background would ignore it.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        call(program)
