import json
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from gazeserver import load
from gazeserver.analysis.logistic import logistic
from gazeserver.app.sessions.reporting import write_report
from gazeserver.report.overview import earnings
from gazeserver.report.quality import precision_px
from protocol.clock import MS
from protocol.errors import InputError
from tests.scenario import gazeserver, samples_at
from tests.session.lab import AWKWARD, lab_run
from tests.session.rewriting import as_if_on_a_rig


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def view(browser, tmp_path):
    """Opens a report, and afterwards checks that it asked for nothing and had no error."""
    page, complaints, path = browser.new_page(), [], tmp_path / "page.html"
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda r: r.url == path.as_uri() or complaints.append(r.url))

    def open_report(folder):
        write_report(folder, path, lambda: None)
        page.goto(path.as_uri())
        return page

    yield open_report
    page.close()
    assert not complaints


def test_the_study_has_every_part(view, tmp_path):
    lab_run("kaanders-exp2-free", trials=12).into(tmp_path / "study")
    page, session = view(tmp_path / "study"), load(tmp_path / "study")
    text = page.inner_text("body")
    assert "participant was simulated" in text and "Time was virtual" in text
    assert f"£{session.summary['bonus_pounds']:.2f}" in text
    assert f"median of {session.changes.latency_ms.median():.1f} ms" in text
    in_trials = session.samples[session.samples.finished]
    assert f"{100 * in_trials.x_px.isna().mean():.1f}% of samples" in text
    seen = page.locator("#ledger tr", has_text="sampling").filter(has_text="left").locator("td")
    assert seen.nth(4).inner_text() == f"{session.trials.seen_left_ms.mean():,.0f}"
    assert page.locator("#performance figure").count() == 2
    assert page.locator("article .timeline").count() == page.locator("article .scan").count() == 12
    for drawn in ".timeline .x", ".timeline .shown", ".scan .gaze.h4", ".scan .stimuli":
        assert page.locator(drawn).first.evaluate("e => e.getBBox().width") > 20


def test_the_methods_count_samples_that_never_arrived(view, tmp_path):
    lab_run("kaanders-exp2-free", trials=1, faults="dropouts=60x200").into(tmp_path / "study")
    time_ms = load(tmp_path / "study").samples.tracker_ms
    absent = round(time_ms.max() - time_ms.min()) + 1 - len(time_ms)
    share = f"({100 * absent / (absent + len(time_ms)):.1f}%) never arrived"
    assert f"{absent:,} of the session's samples {share}" in view(tmp_path / "study").inner_text(
        "#methods"
    )


def test_awkward_texts_stay_text(view, whole):
    page = view(whole)
    assert page.locator("script").count() == 0
    assert AWKWARD in page.text_content("h1") and AWKWARD in page.text_content(
        "article table + table"
    )


def test_a_broken_session_shows_its_broken_attempt(view, crashed):
    page = view(crashed)
    assert "not complete" in page.inner_text(".caution")
    assert "Not finished" in page.text_content("#trial-4-1 h3")


def test_a_rig_session_states_what_was_measured(view, copy):
    as_if_on_a_rig(copy)
    page = view(copy)
    methods = page.inner_text("#methods p")
    for part in (
        "EyeLink 1000 Plus",
        "the right eye",
        "0.40°",
        "0.90°",
        "with vertical sync",
        "57 cm",
    ):
        assert part in methods
    assert page.locator(".caution").count() == 0 and page.locator("#validations tr").count() == 3
    assert page.locator("article .late").count() == 1 and "1 of them" in methods


def test_the_command_writes_into_the_session_and_never_over_it(copy):
    done = gazeserver("report", copy, "--json")
    assert json.loads(done.stdout)["report"] == str(copy / "report.html")
    for wrong in copy / "trials.csv", copy / "nowhere" / "page.html":
        with pytest.raises(InputError, match="--out"):
            write_report(copy, wrong, lambda: None)


def test_a_session_that_broke_off_still_owes_its_bonus(tmp_path):
    class Crash:
        def take(self, page):
            assert len(load(tmp_path).trials) < 3

    with pytest.raises(AssertionError):
        lab_run("kaanders-exp2-free", trials=9, settings={"points_per_pound": 100}).into(
            tmp_path, readers=[Crash()]
        )
    points = load(tmp_path).trials.points.sum()
    owed = earnings(load(tmp_path))
    assert owed == {"points": points, "bonus_pounds": pytest.approx(points / 100, abs=0.05)}


def test_precision_recovers_planted_noise_between_saccades():
    positions_px = np.random.default_rng(0).normal(0, 2, (60_000, 2))
    positions_px[:, 0] += 100 * (np.arange(60_000) // 270 % 2)
    positions_px[5000:5100] = np.nan
    saccades_ns = [((at - 1) * MS, at * MS) for at in range(270, 60_000, 270)]
    rms_px, sd_px = precision_px(samples_at(positions_px), saccades_ns).mean(axis=0)
    assert (rms_px, sd_px) == pytest.approx((4, 2 * 2**0.5), rel=0.02)


def test_the_psychometric_fit_recovers_a_planted_curve():
    random = np.random.default_rng(0)
    x = random.uniform(-20, 20, 20_000)
    is_yes = random.random(len(x)) < 1 / (1 + np.exp(-0.5 - 0.2 * x))
    fit, perfect = logistic(x, is_yes), logistic(x, x > 3)
    assert fit.converged and (fit.intercept, fit.slope) == pytest.approx((0.5, 0.2), rel=0.1)
    assert not perfect.converged and perfect(np.array([2, 4])) == pytest.approx([0, 1], abs=1e-6)
    assert logistic([1, 2], [1, 1])(1) == pytest.approx(1)
    assert logistic([2, 2, 2, 2], [1, 0, 0, 0])(2) == pytest.approx(0.25)
