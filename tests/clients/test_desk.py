"""Whatever a client sends, the desk refuses it or the engine can take it."""

import math
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazeserver.app.remote.desk import Desk
from gazeserver.engine.core import Engine
from gazeserver.experiments.served import paradigm
from gazeserver.paradigm.progress import Checkpoint, SessionPlan
from protocol import serving
from protocol.clock import MS, SECOND
from protocol.display import Ready
from protocol.errors import ProtocolError
from protocol.geometry import Aoi, Ellipse, Polygon, Rect
from protocol.records import Dwell, Finished, Operator, Started, TrialStarted
from protocol.serving import EndPhase, Flipped, Rule, StartPhase, Trigger
from protocol.tracker import Adjust, Done, Record
from tests.scenario import SCREEN, samples_at

BOX = Aoi("a", Rect(0, 0, 100, 100))


class Session:
    """The desk and the engine with no sockets. Gaze rests in BOX."""

    def __init__(self):
        self.now_ms, self.desk, self.told, self.emitted = 0, Desk(60, 0), [], []
        self._new = []
        plan = SessionPlan(paradigm="serve", participant="p", seed=0, settings={})
        rig = Started(0, Ready(SCREEN.width_px, SCREEN.height_px, 60, False, 60), SCREEN, True)
        self.engine = Engine(
            lambda e: paradigm.program(plan, Checkpoint(), e), rig, self._new.append
        )

    def request(self, request):
        for message in self.desk.from_client(request, self.now_ms * MS):
            self.engine.on_message(message)
        self.wait(10)

    def wait(self, for_ms):
        self._pass_on()
        samples = samples_at([(50, 50)] * for_ms, start_ms=self.now_ms)
        while len(samples):
            samples = samples[self.engine.on_samples(samples) :]
        self.now_ms += for_ms
        self._pass_on()

    def _pass_on(self):
        while self._new:
            self.emitted.append(emitted := self._new.pop(0))
            if isinstance(emitted, Record | Adjust):
                self.engine.on_message(Done())
            if told := self.desk.from_loop(emitted, self.now_ms * MS):
                self.told.append(told)


@pytest.mark.parametrize(
    ("aois", "rules", "cause"),
    [
        ([BOX, BOX], [], "same name"),
        ([Aoi("a", Rect(5, 0, 5, 9))], [], "no area"),
        ([Aoi("a", Ellipse(0, 0, -1, -1))], [], "no area"),
        ([Aoi("a", Ellipse(math.nan, 0, 1, 1))], [], "no position"),
        ([Aoi("a", Polygon(()))], [], "3 to 1000 corners"),
        ([Aoi(str(i), BOX.shape) for i in range(10_001)], [], "at most 10000"),
        ([BOX], [Rule("b")], "'b' is no AOI"),
        ([BOX], [Rule("a"), Trigger("a", "exit")], "two rules"),
        ([BOX], [Rule("a", dwell_ms=-1)], "negative"),
        ([BOX], [Trigger("a", "crossing")], "needs a heading"),
        ([BOX], [Trigger("a", "exit", code=256)], "0 to 255"),
    ],
)
def test_a_wrong_phase_is_refused_with_its_cause(aois, rules, cause):
    with pytest.raises(ProtocolError, match=cause):
        Desk(60, 0).from_client(StartPhase("p", tuple(aois), tuple(rules)), 0)


def test_flips_on_another_clock_are_refused_and_a_phase_without_any_still_counts():
    session = Session()
    session.request(StartPhase("p", (BOX,)))
    for time_ns, cause in (SECOND, "990 ms ahead"), (-SECOND, "1000 ms before"):
        with pytest.raises(ProtocolError, match=cause):
            session.request(Flipped(time_ns))
    session.wait(90)
    session.request(EndPhase(100 * MS))
    assert session.told[-1].dwell == (Dwell("a", 100, 0, 0, 1, 0, 0),)


def test_the_experimenter_holds_back_and_stops_the_next_trial():
    session = Session()
    session.engine.on_message(Operator("pause", 0))
    session.request(serving.StartTrial())
    assert not session.told
    for action in "recalibrate", "resume", "stop":
        session.engine.on_message(Operator(action, 0))
        session.wait(1)
    steps = [type(each) for each in session.emitted if isinstance(each, Adjust | TrialStarted)]
    assert steps == [Adjust, TrialStarted]
    session.request(serving.EndTrial({}))
    session.request(serving.StartTrial())
    assert session.engine.finished == Finished("Stopped by the experimenter.", {})


numbers = st.floats() | st.floats(1, 500)
points, names = st.tuples(numbers, numbers), st.sampled_from("ab")
times_ns = st.integers(0, 200).map(lambda ms: ms * MS) | st.integers(-(2**63), 2**64 - 1)
shapes = st.builds(Ellipse, numbers, numbers, numbers, numbers) | st.builds(
    Polygon, st.tuples(points, points, points)
)
rules = st.builds(Rule, names, numbers) | st.builds(Trigger, names, heading=points, after=names)
phases = st.builds(
    StartPhase,
    names,
    st.tuples(st.just(BOX), st.builds(Aoi, st.just("b"), shapes)),
    st.tuples(rules),
)
requests = st.one_of(
    phases,
    st.just(StartPhase("p", (BOX,), (Rule("a"),))),
    st.builds(Flipped, times_ns, st.tuples(names), st.integers(0, 2), times_ns),
    st.builds(EndPhase, times_ns),
    st.builds(serving.ReadDwell, times_ns),
    st.sampled_from([serving.StartTrial(), serving.EndTrial({}), serving.BreakTrial("")]),
    st.sampled_from(
        [serving.Claim("client", 3), serving.Calibrate(), serving.Ok(), Operator("abort", 0)]
    ),
)


@given(st.lists(requests, min_size=10, max_size=30))
def test_no_order_of_requests_breaks_or_hangs_the_engine(sent):
    session = Session()
    for request in sent:
        answers = sum(type(each) is not serving.Switched for each in session.told)
        with suppress(ProtocolError):
            session.request(request)
            answers += type(request) is not Flipped
        assert sum(type(each) is not serving.Switched for each in session.told) == answers
    assert not session.engine.finished
