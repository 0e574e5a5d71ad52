"""The SQL tab's editor: which text runs, what outlasts a reload, the focus, and small screens."""

import pytest
from conftest import ENDLESS, wait_until
from playwright.sync_api import expect

from .sql_tab import editor, export, result, run

pytestmark = pytest.mark.usefixtures("logs")


@pytest.fixture
def client(server):
    """Once, and not for each compression."""
    with server.client() as client:
        yield client


def sent(ui):
    """A list that grows by the body of each request."""
    bodies = []
    ui.page.on("request", lambda request: bodies.append(request.post_data or ""))
    return bodies


def reload(ui):
    assert ui.page.reload().ok
    ui.settle()


def change_tab(ui, name):
    ui.page.locator("#tabs").get_by_role("button", name=name).click()
    ui.settle()


def is_running(client, sql):
    return (sql,) in client.execute("SELECT query FROM system.processes")


def test_try_again_and_export_take_the_editors_text(ui, client):
    ui.open(tab="sql", sql="SELEC 1")
    editor(ui).fill("SELECT 1 AS n")
    ui.press("Try again")
    assert result(ui) == [["1"]]

    editor(ui).fill("SELECT 2 AS n")
    assert export(ui, "CSV").read_text("utf-8-sig").split() == ['"n"', "2"]
    assert result(ui) == [["2"]]

    run(ui, "SELEC 3")
    expect(ui.button("Export NDJSON")).to_be_disabled()
    editor(ui).fill("SELECT 3 AS n")
    assert export(ui, "NDJSON").read_text() == '{"n":3}\n'

    bodies = sent(ui)
    for sql, reason in [("DROP TABLE logs", "only reads"), ("SELECT 4 FORMAT CSV", "Leave out")]:
        editor(ui).fill(sql)
        ui.press("Export NDJSON")
        expect(ui.page.locator("#sql-view .failure")).to_contain_text(reason)
        assert sql not in bodies
    assert client.execute("EXISTS TABLE logs") == [(1,)]


def test_the_focus_stays_among_the_controls_and_escape_cancels(ui, client):
    ui.open(tab="sql", sql="SELECT 1")
    for kind in ("CSV", "NDJSON"):
        with ui.page.expect_download():
            ui.button(f"Export {kind}").press("Enter")
        ui.settle()
        expect(ui.button(f"Export {kind}")).to_be_focused()

    for pressed, key, focused in [(ui.button("Cancel"), "Enter", ui.button("Run")), (editor(ui), "Escape", editor(ui))]:
        run(ui, ENDLESS)
        wait_until(lambda: is_running(client, ENDLESS))
        pressed.press(key)
        wait_until(lambda: not is_running(client, ENDLESS))
        expect(ui.page.locator("#sql-view")).to_have_text("The query was cancelled")
        expect(focused).to_be_focused()

    # Its first rows come at once, and its export never ends.
    slow = "SELECT number FROM numbers(1000000000000000) WHERE number < 200000 OR number % 7 = 9 + number % 2"
    run(ui, slow)
    ui.settle()
    ui.button("Export NDJSON").press("Enter")
    wait_until(lambda: is_running(client, slow))
    ui.page.keyboard.press("Escape")
    wait_until(lambda: not is_running(client, slow))
    expect(ui.button("Export NDJSON")).to_be_focused()
    assert result(ui)[0] == ["0"]


def test_a_cancelled_query_runs_again_only_when_asked(ui, client):
    ui.open(tab="sql")
    run(ui, ENDLESS)
    wait_until(lambda: is_running(client, ENDLESS))
    ui.press("Cancel")
    bodies = sent(ui)
    for step in (
        lambda: ui.page.locator("#sql-views").get_by_role("button", name="Granules").click(),
        lambda: [change_tab(ui, "Logs"), change_tab(ui, "SQL")],
        lambda: [change_tab(ui, "Alerts"), ui.page.go_back()],
        lambda: reload(ui),
    ):
        step()
        ui.settle()
        expect(ui.page.locator("#sql-view")).to_have_text("The query was cancelled")
    assert not any(ENDLESS in body for body in bodies)
    wait_until(lambda: not is_running(client, ENDLESS))
    ui.button("Run").click()
    wait_until(lambda: is_running(client, ENDLESS))


def test_a_reload_keeps_what_was_typed_and_does_not_run_it(ui):
    bodies = sent(ui)
    ui.open(tab="sql")
    editor(ui).fill("SELECT 'typed first'")
    reload(ui)
    expect(editor(ui)).to_have_value("SELECT 'typed first'")

    run(ui, "SELECT 1")
    ui.settle()
    editor(ui).fill("SELECT 'typed next'")
    change_tab(ui, "Logs")
    reload(ui)
    change_tab(ui, "SQL")
    expect(editor(ui)).to_have_value("SELECT 'typed next'")
    expect(ui.page.get_by_text("Edited, not run")).to_be_visible()
    assert result(ui) == [["1"]]
    assert not any("typed" in text for text in [*bodies, ui.page.url])

    ui.open(tab="sql", sql="SELECT 1")
    expect(editor(ui)).to_have_value("SELECT 1")


def test_a_long_query_outlasts_a_reload_and_makes_a_link(ui):
    text = "é&#+% " * 14_000
    sql = f"SELECT length('{text}')"
    ui.open(tab="sql")
    run(ui, sql)
    assert result(ui) == [[str(len(text.encode()))]]
    change_tab(ui, "Logs")
    reload(ui)
    change_tab(ui, "SQL")
    link = ui.page.evaluate("location.href")
    ui.page.evaluate("sessionStorage.clear()")
    ui.open()
    assert ui.page.goto(link).ok
    assert result(ui) == [[str(len(text.encode()))]]
    assert editor(ui).input_value() == sql

    run(ui, "SELECT 1\n-- " + "é" * 170_000)
    expect(ui.page.locator("#editor .failure")).to_contain_text("too long")
    assert ui.page.evaluate("location.href") == link


@pytest.mark.parametrize(("width", "height"), [(844, 340), (390, 844), (390, 664)])
def test_the_tab_fits_a_phone(ui, width, height):
    ui.page.set_viewport_size({"width": width, "height": height})
    ui.open(tab="sql", sql="SELECT toStartOfMinute(ts), level, count() FROM logs GROUP BY ALL")
    for control in (editor(ui), *map(ui.button, ("Run", "Export CSV", "Export NDJSON"))):
        expect(control).to_be_in_viewport(ratio=1)
    expect(ui.page.locator(".series canvas")).to_be_in_viewport(ratio=1)
    assert ui.page.locator("#sql-view").bounding_box()["height"] >= 200
    ui.page.locator("#sql-views").get_by_role("button", name="Granules").click()
    expect(ui.page.locator(".fates")).to_be_visible()
    for box in ("html", "#sql", "#sql-view"):
        assert ui.page.locator(box).evaluate("box => box.scrollWidth - box.clientWidth") == 0
