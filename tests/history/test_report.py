"""The report, in a real browser."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from caliper_opt.jobs.reporting import gather
from caliper_opt.records.evidence import Decision, PairedCounts, Tally
from caliper_opt.records.skills import Edit
from caliper_opt.stats.scores import difference
from tests.support.history import HOSTILE, ISO, NO_PROSE, POLITE, Recording
from tests.support.project import one_line

SIDEWAYS = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
OPEN_ALL = "document.querySelectorAll('details').forEach(each => each.open = true)"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no `chromium` on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, timeout=300_000)


@pytest.fixture
def open_report(work, browser):
    """Checks at the end that the page fetched nothing and logged no error."""
    page = browser.new_page(offline=True)
    page.set_default_timeout(120_000)
    requests, messages = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: messages.append(message.text))

    def opened():
        path = Path(work.json("report")["path"])
        assert path.is_relative_to(work.root / "runs")
        page.goto(path.as_uri())
        return page

    yield opened
    page.close()
    assert len(requests) == 1 and messages == []


def test_a_search_reads_from_verdict_to_what_still_fails(work, open_report):
    recording = Recording(work.store, work.file)
    recording.judge(ISO, kept=True)
    recording.judge(replace(POLITE, tasks=("leap",)), kept=False)
    recording.conclude()
    page = open_report()
    top = one_line(page.inner_text("#verdict"))
    assert top.startswith("Improved: at least +9 points on this suite; transfer")
    assert "Write it as YYYY-MM-DD." in top and "(90% interval +9 to +31)" in top and "$0.22" in top
    assert "order 3/3 2/3 fell" in one_line(page.inner_text("#tasks"))
    assert "Nothing helped" in (failing := one_line(page.inner_text("#failing")))
    assert "leap 0/3 passed no version ever passed · 1 edit aimed at it, none kept" in failing
    failed, passed = (side.bounding_box() for side in page.locator("[open] .trial").all())
    assert failed["y"] == passed["y"] and failed["x"] + failed["width"] < passed["x"]

    kept, dropped = page.locator(".edit").all()
    assert "Formats vary." not in kept.inner_text()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert "Formats vary." in kept.inner_text() and "iso 1/4 4/4" in one_line(kept.inner_text())
    dropped.locator("summary").click()
    assert "Dropped not ahead" in one_line(dropped.inner_text())

    inks = {}
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        inks[scheme] = page.evaluate(
            "[getComputedStyle(document.body).backgroundColor,"
            " getComputedStyle(document.querySelector('#curves svg text')).fill]"
        )
    assert all(light != dark for light, dark in zip(*inks.values(), strict=True))


def test_hostile_text_stays_text_and_fits_a_phone(work, open_report):
    nasty = HOSTILE + "W" * 300
    recording = Recording(work.store, work.file, tasks=(nasty, "b"), feedback=nasty)
    edit = Edit("", nasty.replace("\ud800", "") + "\n", (nasty,), nasty)
    recording.judge(edit, kept=True, warnings=(nasty,))
    recording.propose(Edit(nasty, nasty), problem=nasty)
    recording.conclude(reason=nasty)
    page = open_report()
    page.evaluate(OPEN_ALL)
    assert page.locator("img, script").count() == 0
    for section in ("verdict", "lineage", "tasks", "transcripts", "failing"):
        assert "<img src=x onerror=window.hacked=1> {{7*7}}" in page.inner_text(f"#{section}")
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate(SIDEWAYS) == 0
    assert page.locator("#curves svg:visible text").first.bounding_box()["height"] >= 10


def test_a_measurement(work, open_report):
    Recording(work.store, work.file, "run").measure()
    page = open_report()
    assert page.inner_text("h1").startswith("Pass rate: 56%")
    assert "pass rate 33% 56%" in one_line(page.inner_text("#tasks"))


def test_a_run_that_has_only_begun(work, open_report):
    run = Recording(work.store, work.file).run
    assert f"caliper-opt resume {run.id}" in open_report().inner_text("#verdict")


def test_a_confirmation_shows_the_edits_of_the_run_that_made_its_version(work, open_report):
    best = work.improve(ISO, verdict="unconfirmed").best
    again = Recording(work.store, work.file, "confirm")
    again.best = best
    again.conclude()
    assert "kept Write it as YYYY-MM-DD." in one_line(open_report().inner_text("#lineage"))


def test_an_edit_that_was_kept_and_then_dropped_is_a_branch(work):
    recording = Recording(work.store, work.file)
    regretted = recording.judge(POLITE, kept=True)
    undo = Decision((regretted,), False, "", (), 0, (0, 0), recording.best, recording.original)
    work.store.add(recording.run.id, undo)
    recording.best = recording.original
    kept = recording.judge(NO_PROSE, kept=True)
    stages = gather(work.store, recording.conclude().run).stages
    assert [(stage.version, stage.added, stage.others) for stage in stages] == [
        (recording.run.original, [], [regretted]),
        (recording.best.skill.id, [kept], []),
    ]


def test_the_curves_end_at_the_measured_rates_and_the_whole_cost(work):
    curves = gather(work.store, work.improve(ISO).run).curves
    assert [point.rate.value for point in (curves.search[0], *curves.changes)] == [0, 1]
    assert [curves.arms[arm][-1].rate.value for arm in (0, 1)] == pytest.approx([3 / 9, 5 / 9])
    assert (curves.trials, curves.cost) == (20, pytest.approx(0.25))


def test_a_search_may_hold_trials_without_the_skill(work):
    recording = Recording(work.store, work.file)
    recording.trial("leap", True, None)
    lead = difference("no skill", "candidate", [PairedCounts("leap", Tally(1, 0), Tally(0, 3))])
    recording.conclude("no-gain", over_no_skill=lead)
    assert "without the skill" in Path(work.json("report")["path"]).read_text("utf-8")
    assert work.json("show")["over_no_skill"]["difference"] == -1
