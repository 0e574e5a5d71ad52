"""The page as a whole: its URL, keys, themes, empty and failed states, and text that stays text."""

import pytest
from conftest import Server
from playwright.sync_api import expect

from .logs import newest_first, send

pytestmark = pytest.mark.usefixtures("logs")


def test_the_url_holds_the_state_and_back_works(ui, server):
    with server.client() as client:
        client.execute("CREATE DATABASE other")
        client.execute("CREATE TABLE other.events (message String) ORDER BY ()")
        client.execute("INSERT INTO other.events VALUES ('also refused')")
    refused = newest_first(lambda row: "REFUSED" in row["message"])
    ui.open(table="logs", q="refused")
    ui.shows(refused)
    ui.page.get_by_label("Table").select_option("other.events")
    ui.shows(["also refused"])
    ui.search("nothing")
    assert ui.state == {"db": ["other"], "table": ["events"], "q": ["nothing"]}
    ui.page.go_back()
    ui.shows(["also refused"])
    ui.page.go_back()
    ui.shows(refused)
    expect(ui.box).to_have_value("refused")
    expect(ui.page.get_by_label("Table")).to_have_value("logs")


def test_the_keyboard_is_enough(ui):
    ui.open()
    keys = ui.page.keyboard
    keys.type("/refused\n")
    refused = newest_first(lambda row: "REFUSED" in row["message"])
    ui.shows(refused)
    keys.press("Escape")
    keys.type("jjjk\n")
    expect(ui.page.locator(".details")).to_contain_text(refused[1])
    keys.type("c")
    expect(ui.page.locator(".anchor .message")).to_have_text(refused[1])
    keys.press("Escape")
    keys.type("t")
    expect(ui.button("Last 5 minutes")).to_be_focused()
    keys.press("Enter")
    ui.shows([])
    keys.type("?")
    expect(ui.page.locator("#help")).to_be_visible()


def test_the_theme_follows_the_system_until_one_is_chosen(ui):
    body = ui.page.locator("body")
    ui.page.emulate_media(color_scheme="dark")
    ui.open()
    expect(body).to_have_css("background-color", "rgb(17, 21, 27)")
    ui.press("Switch between dark and light")
    assert ui.pixels("#histogram canvas", "error")[0] > 0
    ui.page.reload()
    expect(body).to_have_css("background-color", "rgb(255, 255, 255)")


def test_a_narrow_screen_holds_the_page(ui):
    ui.page.set_viewport_size({"width": 375, "height": 700})
    for state in ({}, {"view": "granules"}, {"view": "patterns"}, {"tab": "sql", "sql": "SELECT ts, status FROM logs"}):
        ui.open(**state)
        assert ui.page.evaluate("document.documentElement.scrollWidth") == 375
    ui.open()
    ui.press("Fields")
    ui.press("cron")
    ui.shows(newest_first(lambda row: row["service"] == "cron"))


def test_empty_and_failed_searches_say_why(ui):
    ui.open(range="5m")
    expect(ui.page.locator("#view")).to_contain_text("The table runs from 2024-03-01 15:30:00 to 2024-03-01 15:59:55")
    ui.press("Search all time")
    ui.shows(newest_first())
    for state, cause in (
        ({"table": "lgos"}, "lgos"),
        ({"range": "soon"}, "“soon” is not"),
        ({"to": "x"}, "“x” is not"),
    ):
        ui.open(**state)
        expect(ui.page.get_by_role("alert")).to_contain_text(cause)


def test_with_no_data_it_says_how_to_send_some(ui, tmp_path):
    ui.server = Server(tmp_path)
    try:
        ui.open()
        _, url, _, line = ui.page.locator("#notice pre", has_text="curl").text_content().split(" ", 3)
        ui.server.request("POST", url.removeprefix(ui.origin), line.strip("'"))
        ui.shows(["hello"])
    finally:
        ui.server.stop()
    ui.press("Search")
    expect(ui.page.get_by_role("alert")).to_contain_text("does not answer")


def test_text_and_names_stay_text(ui, server):
    table, field = "a`b'c\\ <i>", "1 <b>`x\\\":(*)'"
    texts = ["<img src=x onerror=alert(1)>", "' OR 1=1 --", 'a\\"b) OR (c', "%_*", "{x:String}", "\\"]
    send(server, table, [{"service": text, field: text, "message": text} for text in texts])
    response = ui.open(table=table, col=[field, "message"])
    policy = response.headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    ui.shows(texts[::-1])
    expect(ui.page.locator(".head .cell")).to_have_text([field, "message"])
    for text in texts:
        ui.rows.filter(has=ui.page.get_by_text(text, exact=True)).click()
        ui.page.locator(".details").get_by_label(f"Include {field}").click()
        ui.shows([text])
        ui.page.go_back()
        ui.shows(texts[::-1])
    ui.page.keyboard.type("jjjjjc")
    expect(ui.page.locator("#context .message")).to_have_text([texts[1]])
    assert ui.page.locator("main img, main i").count() == 0
