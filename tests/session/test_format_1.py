"""Every later version must still open this session, which broke off once and was resumed."""

import pandas as pd

from gazeserver import load
from gazeserver.app.sessions.reporting import write_report
from gazeserver.session.bids.export import export
from gazeserver.session.rows import TABLES
from tests.session.make_fixture import FIXTURE


def test_it_loads():
    session = load(FIXTURE)
    assert (session.paradigm, session.participant, session.seed) == ("kaanders-exp2-free", "7", 1)
    assert list(session.attempts.finished) == [True, False, True] and session.is_complete
    pd.testing.assert_frame_equal(
        session.trials.drop(columns="participant"),
        pd.read_csv(FIXTURE / "trials.csv").drop(columns="participant"),
        check_dtype=False,
    )
    assert [name for name in TABLES if getattr(session, name).empty] == ["triggers"]
    counted = session.samples.groupby(["segment", "scene"]).size()
    ended = session.phases.dropna(subset="samples").set_index(["segment", "scene"]).samples
    assert list(counted[ended.index]) == list(ended)


def test_it_reports(tmp_path):
    assert write_report(FIXTURE, tmp_path / "page.html", lambda: None)["trials"] == 2
    assert (tmp_path / "page.html").read_text(encoding="utf-8").count("<article") == 3


def test_it_exports(tmp_path):
    assert len(export(load(FIXTURE), tmp_path).written) == 12
