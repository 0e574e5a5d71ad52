"""The Alerts tab, and the dialog that makes an alert of a search."""

import time

import pytest
from conftest import wait_until
from playwright.sync_api import expect

from .logs import SECOND, send


@pytest.fixture(autouse=True)
def no_alerts_afterwards(server):
    yield
    with server.client() as client:
        for (name,) in client.execute("SELECT name FROM system.alerts"):
            client.execute(f"DROP ALERT `{name}`")


def open_form(ui, table, query=""):
    ui.open(table=table, q=query)
    ui.button("New alert").click()
    return ui.page.get_by_role("dialog", name="Alert on this search")


def test_an_alert_is_made_of_a_search_followed_and_dropped(ui, table):
    refused = {"message": "it's refused", "count": 7}
    send(ui.server, table, [{"service": name, **refused} for name in ("api", "api", "<b>shop</b>")])
    send(ui.server, table, [{"service": "cron", "message": "fine"}])
    form = open_form(ui, table, '"it\'s refused" OR count:8')
    expect(form.get_by_label("Name")).to_have_value("it_s_refused_OR_count_8")
    form.get_by_label("More than").fill("3")
    expect(form).to_contain_text("Now this would not fire")
    form.get_by_label("More than").fill("0")
    form.get_by_label("Count by").select_option("service")
    expect(form).to_contain_text("Now this would fire 2 alerts")
    assert sorted(ui.cells("#alert-preview tbody tr")) == [["<b>shop</b>", "1"], ["api", "2"]]
    form.get_by_label("Name").fill("it's <i>")
    form.get_by_label("Check every").select_option("10 seconds")
    ui.press("Create alert")

    details = ui.page.locator("#alert-details")
    expect(details.locator("header .badge")).to_have_text("firing")
    assert ui.cells("#alert-list button") == [["firing", "it's <i>", "2"]]
    expect(details).to_contain_text("Runs as default every 10 seconds.")
    now = sorted(ui.cells("#alert-details ul:first-of-type div"))
    assert now == [["service: <b>shop</b>", "count: 1"], ["service: api", "count: 2"]]
    expect(details.locator("ul:last-of-type .badge")).to_have_text(["firing", "firing", "created"])

    ui.press("Open the query")
    assert sorted(ui.cells("#sql-view tbody tr")) == [["<b>shop</b>", "1"], ["api", "2"]]
    ui.page.go_back()
    ui.page.once("dialog", lambda question: question.dismiss())
    ui.press("Drop")
    assert ui.server.post("SELECT count() FROM system.alerts") == b"1\n"
    ui.page.once("dialog", lambda question: question.accept())
    ui.press("Drop")
    expect(details).to_contain_text("You have no alerts")
    expect(details.locator("li").filter(has_text="dropped")).to_contain_text("it's <i>")


def test_silence_is_that_of_all_rows_or_of_each_source(ui, table):
    earlier = time.time_ns() - 600 * SECOND
    send(ui.server, table, [{"service": "cron", "message": "done", "ts": earlier}, {"service": "api", "message": "up"}])
    form = open_form(ui, table)
    form.get_by_label("Fire on").select_option("Silence")
    expect(form).to_contain_text("Now this would not fire")
    form.get_by_label("Count by").select_option("service")
    expect(form.locator("tbody td:first-child")).to_have_text(["cron"])
    form.get_by_label("In the last").select_option("15 minutes")
    expect(form).to_contain_text("Now this would not fire")

    form = open_form(ui, table, "done")
    form.get_by_label("Fire on").select_option("Silence")
    form.get_by_label("Once it has lasted").select_option("1 hour")
    expect(form.locator("tbody td")).to_have_text(["0"])
    ui.press("Create alert")
    expect(ui.page.locator("#alert-details")).to_contain_text("every minute, and fires after 1 hour")
    expect(ui.page.locator("#alert-list .badge")).to_have_text(["pending"])

    form = open_form(ui, table, "done")
    ui.button("Create alert").click()
    expect(form.get_by_role("alert")).to_contain_text("Alert `done` already exists")


def test_the_list_follows_the_server_and_puts_trouble_first(ui, table):
    ui.server.post(f"CREATE TABLE {table} (n UInt8) ORDER BY n")
    ui.server.post("CREATE ALERT calm EVERY 1 SECOND AS SELECT 1 WHERE 0")
    ui.server.post(f"CREATE ALERT lost EVERY 1 SECOND AS SELECT n FROM {table}")
    ui.open(tab="alerts", alert="lost")
    assert ui.cells("#alert-list button") == [["ok", "calm", ""], ["ok", "lost", ""]]
    ui.server.post(f"DROP TABLE {table}")
    expect(ui.page.locator("#alert-details").get_by_role("alert")).to_contain_text(table)
    wait_until(lambda: ui.cells("#alert-list button") == [["error", "lost", ""], ["ok", "calm", ""]])
    ui.page.get_by_role("button", name="calm").click()
    expect(ui.page.locator("#alert-details h2")).to_have_text("calm")
    assert ui.state["alert"] == ["calm"]


def test_a_link_makes_no_alert_and_a_table_with_no_times_offers_none(ui, table):
    ui.open(tab="sql", sql="CREATE ALERT linked EVERY 1 DAY AS SELECT 1")
    expect(ui.page.locator("#sql-view")).to_contain_text("That did not work")
    assert ui.server.post("SELECT count() FROM system.alerts") == b"0\n"
    ui.server.post(f"CREATE TABLE {table} ORDER BY () AS SELECT 'text' AS message")
    ui.open(table=table)
    expect(ui.button("New alert")).to_be_disabled()
