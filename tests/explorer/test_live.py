"""While Live is lit, matches come, and what is being read stays put."""

import pytest
from playwright.sync_api import expect

from .logs import send


def lines(*messages, **fields):
    return [{"message": message} | fields for message in messages]


def test_it_goes_on_after_a_search_that_the_server_did_not_answer(ui, server, table):
    send(server, table, lines("first"))
    ui.open(table=table, live=1)
    ui.page.route("**/ui/api/*", lambda route: route.abort())
    expect(ui.page.locator("#live-trouble")).to_contain_text("trying again")
    ui.search("hit")
    expect(ui.page.locator("#notice")).to_contain_text("does not answer")
    send(server, table, lines("hit meanwhile", "miss"))
    ui.box.fill("hit half typed")
    ui.page.unroute("**/ui/api/*")
    expect(ui.messages).to_have_text(["hit meanwhile"])
    send(server, table, lines("hit later"))
    expect(ui.messages).to_have_text(["hit later", "hit meanwhile"])
    expect(ui.page.locator("#live-trouble")).to_be_hidden()
    expect(ui.box).to_have_value("hit half typed")


def test_it_waits_for_a_table_and_for_a_field(ui, server, table):
    send(server, f"{table}_other", lines("elsewhere"))
    ui.open(table=table, live=1, q="user:ana")
    expect(ui.page.locator("#live-trouble")).to_be_visible()
    send(server, table, lines("first"))
    expect(ui.page.locator("#mistake")).to_contain_text("user")
    send(server, table, lines("hers", user="ana") + lines("his", user="bob"))
    expect(ui.messages).to_have_text(["hers"])
    expect(ui.page.locator("#mistake")).to_be_hidden()
    send(server, table, lines("hers too", user="ana"))
    expect(ui.messages).to_have_text(["hers too", "hers"])


def test_it_follows_a_table_that_is_made_again(ui, server, table):
    send(server, table, lines("a1", "a2"))
    ui.open(table=table, live=1)
    server.post(f"DROP TABLE {table}")
    expect(ui.rows).to_have_count(0)
    send(server, table, lines("b1"))
    expect(ui.messages).to_have_text(["b1"])

    # The page never sees these tables missing, nor with fewer rows.
    for messages in (["c1"], ["d1", "d2", "d3"]):
        send(server, f"{table}_next", lines(*messages))
        server.post(f"EXCHANGE TABLES {table} AND {table}_next")
        server.post(f"DROP TABLE {table}_next")
        expect(ui.messages).to_have_text(messages[::-1])
    server.post(f"TRUNCATE TABLE {table}")
    send(server, table, lines("e1"))
    expect(ui.messages).to_have_text(["e1"])


def test_a_pause_outlasts_any_change_of_the_search(ui, server, table):
    send(server, table, lines("api one", service="api") + lines("cron one", service="cron"))
    ui.open(table=table, live=1)
    ui.press("Pause")
    send(server, table, lines("api two", service="api"))

    def choose_time():
        ui.page.locator("#range").click()
        ui.press("Last 3 hours")

    for change in (lambda: ui.press("api"), lambda: ui.search("api"), choose_time):
        change()
        ui.shows(["api one"])
        expect(ui.button("Resume")).to_be_visible()
    expect(ui.page.locator("#work")).to_contain_text("Paused")
    assert ui.messages.all_text_contents() == ["api one"]
    ui.press("Resume")
    ui.shows(["api two", "api one"])

    ui.press("Pause")
    ui.press("Live")
    ui.press("Live")
    expect(ui.button("Pause")).to_be_visible()


@pytest.mark.firefox
def test_an_opened_row_stays_where_it_is(ui, server, table):
    send(server, table, lines("older", "read me", "newer"))
    ui.open(table=table, live=1)
    ui.rows.nth(1).click()
    row = ui.page.locator(".row.open")
    # More than the list keeps.
    for burst in range(5):
        send(server, table, lines(*(f"m{burst} {number}" for number in range(450))))
        expect(ui.messages.first).to_have_text(f"m{burst} 449")
        expect(row).to_be_in_viewport(ratio=0.99)
        if burst == 0:
            top = row.bounding_box()["y"]
    assert row.bounding_box()["y"] == pytest.approx(top, abs=2)
    expect(row).to_contain_text("read me")
    assert ui.rows.count() <= 2000
    expect(ui.page.locator("#view")).to_contain_text("Rows are left out here")
