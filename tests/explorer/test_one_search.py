"""The box, the table's name, the rows and the counts all tell of one search."""

import shlex
import subprocess

import pytest
from conftest import BINARY, Server
from playwright.sync_api import expect

from .logs import newest_first, send

pytestmark = pytest.mark.usefixtures("logs")


def test_typed_text_is_applied_by_whichever_control_comes_next(ui):
    def choose_time():
        ui.page.locator("#range").click()
        ui.press("All time")

    ui.open()
    controls = [
        ("refused", choose_time),
        ("miss", lambda: ui.press("Zoom out")),
        ("reset", lambda: ui.press("Local time")),
        ("timer", lambda: ui.press("Live")),
        ("served", lambda: ui.press("Rows")),
    ]
    for word, use in controls:
        ui.box.fill(word)
        use()
        expect(ui.box).to_have_value(word)
        assert ui.state["q"] == [word]
        ui.shows(newest_first(lambda row, word=word: word in row["message"].lower()))

    ui.box.fill("refused")
    ui.press("cron")
    expect(ui.box).to_have_value('refused service:"cron"')
    ui.shows(newest_first(lambda row: "REFUSED" in row["message"] and row["service"] == "cron"))


def test_a_click_does_what_its_button_shows_whatever_has_been_typed(ui):
    ui.open()
    ui.box.fill('service:"cron"')
    ui.press("cron")
    ui.shows(newest_first(lambda row: row["service"] == "cron"))

    expect(ui.button("cron")).to_have_attribute("aria-pressed", "true")
    ui.box.fill("timer")
    ui.press("cron")
    ui.shows(newest_first(lambda row: "timer" in row["message"]))

    ui.open(view="patterns", q='_shape:"timer <*> fired <*> times"')
    ui.box.fill("")
    ui.press("timer <*> fired <*> times")
    ui.shows(newest_first(lambda row: "timer" in row["message"]))


def test_typed_text_reaches_an_alert_and_the_sql_tab_and_back_drops_it(ui):
    ui.open()
    ui.press("Local time")
    ui.box.fill("never entered")
    ui.page.go_back()
    expect(ui.box).to_have_value("")

    ui.box.fill("refused")
    ui.button("New alert").click()
    statement = ui.page.locator("#alert-statement")
    expect(statement).to_contain_text("refused")
    assert "_seq" not in statement.text_content()
    ui.page.keyboard.press("Escape")
    ui.box.fill("reset")
    ui.page.locator("#translated").click()
    expect(ui.page.locator("#sql")).to_be_visible()
    assert "reset" in ui.state["sql"][0]
    assert "_seq" not in ui.state["sql"][0]


def test_rows_that_arrive_during_a_search_are_in_none_of_its_parts(ui, server, table):
    rows = [{"level": "info", "service": "api", "user": "ana", "message": f"took {n} ms"} for n in range(3)]
    send(server, table, rows)
    ui.open(table=table, range="all", q="nothing")
    release = ui.hold()
    ui.box.fill("took")
    with ui.page.expect_request("**/api/query"):
        ui.box.press("Enter")
    send(server, table, [row | {"level": "error"} for row in rows])
    release()
    ui.shows(["took 2 ms", "took 1 ms", "took 0 ms"])
    expect(ui.page.locator("#legend button")).to_have_text(["info 3"])
    ui.press("user")
    expect(ui.page.locator("#facets .value")).to_have_text(["info3", "api3", "ana3"])
    ui.press("Patterns")
    expect(ui.page.locator(".pattern .count")).to_have_text(["3"])
    ui.press("Search")
    expect(ui.page.locator("#total")).to_have_text("6 rows")


def test_nothing_of_one_table_shows_under_the_name_of_another(ui, server, table):
    send(server, table, [{"message": "elsewhere"}])
    ui.open(table="logs", q="status:500")
    picker, total = ui.page.get_by_label("Table", exact=True), ui.page.locator("#total")
    picker.select_option(table)
    expect(ui.page.locator("#mistake")).to_contain_text("status")
    expect(ui.rows).to_have_count(0)
    expect(ui.page.locator("#found")).to_be_hidden()

    ui.search("")
    ui.shows(["elsewhere"])
    release = ui.hold("`logs`")
    picker.select_option("logs")
    expect(ui.page.locator("#translated")).to_contain_text("`logs`")
    assert (ui.rows.count(), total.text_content()) == (0, "")
    expect(ui.page.locator("#histogram canvas")).to_be_hidden()
    release()
    ui.shows(newest_first())


def test_escape_cancels_a_search_until_it_is_asked_for_again(ui):
    ui.open()
    release = ui.hold("miss")
    ui.box.fill("miss")
    with ui.page.expect_request(
        lambda request: "GROUP BY" in (request.post_data or "") and "miss" in request.post_data
    ):
        ui.box.press("Enter")
    with ui.page.expect_event("requestfailed", lambda request: "miss" in request.post_data):
        ui.page.keyboard.press("Escape")
    notice = ui.page.locator("#notice")
    expect(notice).to_contain_text("cancelled")
    expect(ui.box).to_be_focused()
    expect(ui.rows).to_have_count(0)

    release()
    ui.page.locator("#tabs").get_by_text("SQL").click()
    ui.press("Logs")
    expect(notice).to_contain_text("cancelled")
    ui.press("Run it again")
    ui.shows(newest_first(lambda row: "miss" in row["message"]))


def test_rows_that_were_cancelled_after_the_counts_came_stay_cancelled(ui):
    ui.open()
    misses = newest_first(lambda row: "miss" in row["message"])
    release = ui.hold("LIMIT 100")
    ui.box.fill("miss")
    ui.box.press("Enter")
    expect(ui.page.locator("#total")).to_have_text(f"{len(misses)} rows")
    ui.page.keyboard.press("Escape")
    release()
    ui.page.locator("#tabs").get_by_text("SQL").click()
    ui.press("Logs")
    expect(ui.page.locator("#view h2")).to_have_text("The search was cancelled")
    ui.press("Patterns")
    expect(ui.page.locator(".pattern")).to_have_count(1)
    ui.press("Rows")
    ui.shows(misses)


def test_the_commands_on_an_empty_page_fill_that_table_of_that_server(ui, tmp_path):
    def run(program, *, instead):
        command = shlex.split(ui.page.locator("#notice pre", has_text=program).text_content())
        subprocess.run([instead.get(word, word) for word in command], check=True)

    file = tmp_path / "app.log"
    file.write_text("from a file\n")
    ui.server = Server(tmp_path / "data")
    try:
        ui.open()
        run("grainlog import", instead={"grainlog": BINARY, "/var/log/syslog": file})
        ui.shows(["from a file"])
        ui.server.post("CREATE DATABASE other")
        for table, program, message in (("it's; $a", "grainlog import", "from a file"), ("@a, b", "curl", "hello")):
            ui.server.post(f"CREATE TABLE other.`{table}` (ts DateTime64(9), message String) ORDER BY ts")
            ui.open(db="other", table=table)
            run(program, instead={"grainlog": BINARY, "/var/log/syslog": file})
            ui.shows([message])
    finally:
        ui.server.stop()
