"""The search box, facets and patterns."""

import re
from collections import Counter

import pytest
from playwright.sync_api import expect

from .logs import ROWS, newest_first, send

pytestmark = pytest.mark.usefixtures("logs")

QUERIES = {
    "refused": lambda row: "REFUSED" in row["message"],
    '"connection reset"': lambda row: "connection reset" in row["message"],
    "level:ERROR -service:cron": lambda row: row["level"] == "ERROR" and row["service"] != "cron",
    "status:>=500": lambda row: row["status"] >= 500,
    "time*": lambda row: row["message"].lower().startswith("time"),
    "time": lambda row: False,
    "(miss OR refused) AND host:a": lambda row: re.search("miss|REFUSED", row["message"]) and row["host"] == "a",
}


@pytest.mark.firefox
def test_a_search_finds_what_a_plain_scan_does_and_so_does_its_sql(ui, server):
    ui.open()
    with server.client() as client:
        for query, keep in QUERIES.items():
            ui.search(query)
            ui.shows(newest_first(keep))
            shown_sql = ui.page.locator("#translated code").text_content()
            assert [row[-1] for row in client.execute(shown_sql)] == newest_first(keep)[:100]


def test_a_mistake_is_pointed_at(ui):
    ui.open(q="🙂 (refused")
    alert = ui.page.locator("#mistake")
    expect(alert).to_contain_text("This bracket is never closed")
    expect(alert.locator("mark")).to_have_text("(")
    ui.search("refused levl:error")
    expect(alert).to_contain_text("Did you mean `level`?")
    expect(alert.locator("mark")).to_have_text("levl")
    ui.search("x " * 9000)
    expect(alert).to_contain_text("at most 16 KiB")
    ui.search("refused")
    expect(alert).to_be_hidden()
    ui.shows(newest_first(QUERIES["refused"]))


def test_fields_and_values_complete(ui):
    ui.open()
    options = ui.page.locator("#completions code")
    ui.box.press_sequentially("refused -s")
    expect(options).to_have_text(["status:", "service:"])
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        ui.box.press(key)
    expect(options).to_have_text([name for name, _ in Counter(row["service"] for row in ROWS).most_common()])
    ui.box.press_sequentially("CR")
    expect(options).to_have_text(["cron"])
    ui.box.press("Tab")
    expect(ui.box).to_have_value('refused -service:"cron" ')
    ui.box.press("Enter")
    ui.shows(newest_first(lambda row: "REFUSED" in row["message"] and row["service"] != "cron"))


def test_a_new_search_aborts_the_last(ui):
    ui.open()
    held = []
    ui.page.route(
        "**/api/query", lambda route: held.append(route) if "miss" in route.request.post_data else route.continue_()
    )
    with ui.page.expect_request(lambda request: "hasWords" in (request.post_data or "")):
        ui.box.fill("miss")
        ui.box.press("Enter")
    with ui.page.expect_event("requestfailed", lambda request: "miss" in request.post_data):
        ui.search("refused")
    ui.shows(newest_first(QUERIES["refused"]))


@pytest.mark.firefox
def test_facets_count_include_and_exclude(ui):
    def matches(row):
        return row["status"] in (429, 500)

    ui.open(q="status:429 OR status:500")
    facet = ui.page.get_by_role("region", name="service")
    counts = Counter(row["service"] for row in ROWS if matches(row))
    expect(facet.locator(".value")).to_have_text([f"{name}{count}" for name, count in counts.most_common()])

    facet.get_by_text("cron").hover()
    ui.press("Exclude service cron")
    expect(ui.box).to_have_value('(status:429 OR status:500) -service:"cron"')
    ui.shows(newest_first(lambda row: matches(row) and row["service"] != "cron"))
    ui.press("shop")
    ui.shows(newest_first(lambda row: matches(row) and row["service"] == "shop"))
    expect(facet.locator(".value")).to_have_text([f"shop{counts['shop']}"])
    ui.press("shop")
    expect(ui.box).to_have_value('(status:429 OR status:500) -service:"cron"')


def test_a_facet_offers_rows_with_no_value_and_more_values(ui, server, table):
    rows = [{"message": f"m{number}", "user": f"u{number}"} for number in range(8)]
    send(server, table, [*rows, {"message": "absent"}, {"message": "absent"}, {"message": "empty", "user": ""}])
    ui.open(table=table)
    ui.press("user")
    ui.press("More")
    values = ui.page.get_by_role("region", name="user").locator(".value")
    expect(values).to_have_text(["(none)3", *(f"u{number}1" for number in range(8))])
    ui.press("(none)")
    ui.shows(["empty", "absent", "absent"])


def test_patterns_count_templates_and_lead_to_their_rows(ui, server, table):
    ui.open(q="-host:a", view="patterns")
    counts = Counter(re.sub(r"\d+", "<*>", row["message"]) for row in ROWS if row["host"] != "a")
    expected = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    assert [(template, int(count)) for count, _, template, _ in ui.cells(".pattern")] == expected

    texts = [f'took {time} ms "*"\n  at main' for time in (5, "many", 61)]
    send(server, table, [{"message": text} for text in texts])
    ui.open(table=table, view="patterns")
    ui.press('took <*> ms "*"')
    ui.shows(texts[::-1])
    ui.search(ui.box.input_value() + " -61 -many")
    ui.shows([texts[0]])
