"""The Patterns and Why views."""

import pytest
from incidents import ASKED, MINUTES, at, is_asked, load, on_pod, planted, steady
from playwright.sync_api import expect

from .logs import send

WHOLE = {"table": "shop", "from": at(0), "to": at(MINUTES)}
NEW = "<b>disk</b> <*> is full"


@pytest.fixture(scope="module")
def shop(server):
    rng, rows = steady(1, 5000)
    rows = [row for row in rows if not (is_asked(row) and row["message"].startswith("heartbeat"))]
    rows += planted(rng, 400, NEW.replace("<*>", "{n}"), level="error", **on_pod("pay-c"))
    load(server, "shop", rows)
    return sorted(rows, key=lambda row: row["ts"], reverse=True)


def messages(rows, start):
    return [row["message"] for row in rows if row["message"].startswith(start)]


@pytest.mark.firefox
def test_a_drag_over_a_spike_tells_what_changed_and_leads_to_its_rows(ui, shop):
    ui.open(**WHOLE)
    ui.press("Why")
    expect(ui.page.locator("#view h2")).to_have_text("There is nothing to compare with")
    ui.drag(ASKED / MINUTES - 0.01, 0.995)
    found = ui.page.locator(".change .template")
    expect(found).to_have_count(4)
    assert set(found.all_text_contents()) >= {"level=error", "pod=pay-c"}
    assert "pod_ip=10.1.0.12" in ui.page.locator(".change", has_text="pod=pay-c").locator(".also").text_content()

    new = ui.page.locator(".change[data-change=new]")
    expect(new.locator(".template")).to_contain_text("disk")
    expect(new.locator(".expected")).to_have_text("expected 0")
    count = new.locator(".count").text_content()
    new.locator(".template").click()
    expect(ui.page.locator("#total")).to_have_text(f"{count} rows")
    expect(ui.messages.first).to_contain_text("<b>disk</b>")


def test_what_vanished_leads_to_its_last_rows_and_a_quiet_time_says_so(ui, shop):
    ui.open(table="shop", view="why", **{"from": at(ASKED), "to": at(MINUTES)})
    ui.press("heartbeat from worker <*>")
    ui.shows(messages(shop, "heartbeat"))
    ui.open(view="why", why=f"{at(30)}/{at(ASKED)}", **WHOLE)
    expect(ui.page.locator("#view h2")).to_have_text("Nothing stands out")
    ui.open(table="shop", view="why", range="all")
    expect(ui.page.locator("#view h2")).to_have_text("Choose a time")


@pytest.mark.firefox
def test_a_pattern_clicked_twice_still_shows_its_rows_and_can_be_excluded(ui, shop):
    ui.open(view="patterns", **WHOLE)
    for _ in range(2):
        ui.press("user <*> signed in from <*>")
        ui.shows(messages(shop, "user"))
        ui.press("Patterns")
    ui.open(view="patterns", **WHOLE)
    ui.page.get_by_role("button", name="Exclude this pattern").first.click()
    expect(ui.page.locator("#total")).to_have_text(f"{len(shop) - len(messages(shop, 'served')):,} rows")
    expect(ui.page.locator(".pattern")).to_have_count(7)


def test_a_long_stack_traces_pattern_shows_its_rows(ui, server, table):
    frames = "".join(f"\n\tat com.shop.cart.Handler.step{step}(Handler.java:{step})" for step in range(800))
    traces = [f"java.lang.IllegalStateException: no account {number}{frames}" for number in range(2)]
    send(server, table, [{"message": trace} for trace in [*traces, "fine"]])
    ui.open(table=table, view="patterns")
    ui.press("java.lang.IllegalStateException: no account <*>")
    expect(ui.page.locator("#total")).to_have_text("2 rows")
