"""Lift against known truth, and the page in a real browser."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from armwise.decision import PackedDecision
from armwise.service.lift import lifts
from armwise.service.log import HOLDOUT, Lesson
from armwise.service.tally import GROUPS, Tally
from tests.service.servers import Server, missing


def simulated_tally(seed, holdout):
    """400 users, with 5 visits each and a taste of their own. The mean rewards are 0.2, 0.5 and 0.2."""
    generator, tally, chances = np.random.default_rng(seed), Tally(), [0.2, 0.6, 0.2]
    for user in range(400):
        taste, is_held_out = generator.choice([0.2, 1.8]), generator.random() < holdout
        for action in np.zeros(5, int) if is_held_out else generator.choice(3, 5, p=chances):
            packed, chance = PackedDecision([str(action)], b"", b""), 1 if is_held_out else chances[action]
            lesson = Lesson(packed, HOLDOUT if is_held_out else 0, chance, 3, action == 0, holdout, user % GROUPS)
            tally.add(lesson, user, [float(generator.random() < taste * (0.2, 0.5, 0.2)[action])])
    return tally


@pytest.mark.parametrize(("holdout", "method"), [(0, "estimated"), (0.3, "measured")])
def test_intervals_cover_the_true_lift(holdout, method):
    found = [lifts(simulated_tally(seed, holdout), explores=True) for seed in range(60)]
    assert found[0][1].method == method
    for runs, truth in zip(zip(*found, strict=True), (0.38 - 0.3, 0.38 - 0.2), strict=True):
        assert sum(lift.low <= truth <= lift.high for lift in runs) >= 52
        assert np.median([lift.low for lift in runs]) > truth / 3


@pytest.mark.parametrize("shares", [(1, 0.1), (0.9, 0.1), (1, 0)])
def test_a_changed_holdout_does_not_turn_a_better_season_into_lift(shares):
    generator, tally = np.random.default_rng(0), Tally()
    for share, clicks in zip(shares, (0.1, 0.3), strict=True):
        for user in range(4000):
            is_held_out, is_first = generator.random() < share, generator.random() < 0.5
            drawn = (HOLDOUT, 1, 2, True) if is_held_out else (0, 0.5, 2, is_first)
            lesson = Lesson(PackedDecision(["a"], b"", b""), *drawn, share, user % GROUPS)
            tally.add(lesson, user, [float(generator.random() < clicks)])
    over_first = lifts(tally, explores=True)[1]
    assert over_first.method == ("estimated" if shares == (1, 0) else "measured")
    assert over_first.low < 0 < over_first.high < 0.08


def test_without_evidence_there_is_no_estimate():
    for tally, explores in ((Tally(), True), (simulated_tally(0, 0), False)):
        assert all(lift.lift is None and lift.why_not for lift in lifts(tally, explores))


@pytest.fixture
def page():
    chromium = shutil.which("chromium") or shutil.which("google-chrome") or missing("Chromium")
    with sync_playwright() as playwright:
        page, errors = playwright.chromium.launch(executable_path=chromium).new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        expect.set_options(timeout=120_000)
        yield page
        assert not errors


def test_the_live_demo_is_seen_to_learn(page, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with Server(command=("-m", "armwise", "demo", "--live")) as demo:
        page.goto(demo.url)
        expect(page.locator("#verdict")).to_contain_text("more reward than random (estimated)")
        expect(page.locator("#verdict")).to_contain_text("more reward than the first listed action (measured)")
        expect(page.locator("#share .point")).to_have_count(6)
        expect(page.locator("#reward .legendtext")).to_have_text(["policy", "holdout"])
        expect(page.locator("#counts")).to_contain_text("pending")
        page.close()


def test_ids_are_shown_as_text(page, server, bandit):
    markup = '<a href="/x"><b>sale</b></a>'
    bandit.rank([markup])
    bandit.end_waits()
    page.goto(f"{server.url}/#{bandit.name}")
    expect(page.locator("#share .ytick")).to_have_text([markup])
    expect(page.locator("#lift")).to_contain_text("too few users")
    page.select_option("#bandit", "default")
    expect(page.locator("#verdict")).to_contain_text("No decisions yet")
