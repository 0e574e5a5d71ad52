"""Searches as people type and paste them, and the terms that clicks add."""

import pytest
from playwright.sync_api import expect

from .logs import SECOND, START, send

TRACE = "java.lang.IllegalStateException: no account\n\tat com.shop.Billing.charge(Billing.java:42)"
LINES = [
    ("ERROR", 502, "api", "/api/cart", "payment failed"),
    ("ERROR", 500, "api", "/api/", "payment failed for order 7"),
    ("INFO", 200, "shop", "/v2/rapid", "payment failed"),
    ("INFO", 200, "shop", "/", "connection reset"),
    ("ERROR", 500, "cron", "/", TRACE),
    ("WARN", 429, "cron", "/", "connect() to db:5432 failed [try 2]: 'refused', status: timeout"),
]
# A day apart, at 01:30 in the browser's zone, when it is still the day before in UTC.
ROWS = [
    {"ts": START + (number * 24 + 10) * 3600 * SECOND}
    | dict(zip(("level", "status", "app", "path", "message"), line, strict=True))
    for number, line in enumerate(LINES)
]


def messages(*numbers):
    return [ROWS[number]["message"] for number in sorted(numbers, reverse=True)]


def finds(ui, *numbers):
    expect(ui.page.locator("#total")).to_have_text(f"{len(numbers)} row{'s' * (len(numbers) != 1)}")
    expect(ui.messages).to_contain_text([text.split("\n")[0] for text in messages(*numbers)])
    ui.settle()


@pytest.fixture(scope="module", autouse=True)
def lines(server):
    send(server, "logs", ROWS)


OFFERS = [
    ("level=error", "level:error", (0, 1, 4)),
    ('level = "error"', "level:error", (0, 1, 4)),
    ("status>=500 && app!=cron", "status:>=500 AND -app:cron", (0, 1)),
    ("reset or order", "reset OR order", (1, 3)),
    ("“connection reset”", '"connection reset"', (3,)),
    ('{app="api"} |= "order"', 'app:"api" "order"', (1,)),
    ("ts:>2024-03-06 01:00:00", "ts:>2024-03-06T01:00:00", (4, 5)),
    ("Exception", "*Exception", (4,)),
    ("cron", "*:cron", (4, 5)),
    ("levl:warn", "level:warn", (5,)),
    ("status: timeout", '"status: timeout"', (5,)),
]


@pytest.mark.firefox
def test_the_spelling_that_works_is_one_click_away(ui):
    ui.open(range="all")
    for typed, offered, numbers in OFFERS:
        ui.search(typed)
        ui.page.locator("#hints").get_by_role("button", name=offered, exact=True).click()
        expect(ui.box).to_have_value(offered)
        finds(ui, *numbers)
        expect(ui.page.locator("#hints")).to_have_attribute("aria-busy", "false")
        expect(ui.page.locator("#hints")).to_be_hidden()


def test_the_page_says_that_slashes_make_a_regular_expression(ui):
    for offered, numbers in [('path:"/api/"*', (0, 1)), ('path:"/api/"', (1,))]:
        ui.open(range="all", q="path:/api/")
        finds(ui, 0, 1, 2)
        expect(ui.page.locator("#hints")).to_contain_text("/api/ was read as a regular expression")
        ui.press(offered)
        finds(ui, *numbers)


def test_pasted_text_is_found(ui):
    ui.open(range="all")
    for pasted, number in [
        ("java.lang.IllegalStateException: no account", 4),
        ("connect() to db:5432 failed [try 2]: 'refused',", 5),
        ("level: error at com.shop.Billing.charge(Billing.java:42)", 4),
    ]:
        ui.search(pasted)
        finds(ui, number)


def test_times_and_days_are_in_the_pages_zone(ui):
    for query, zone, numbers in [
        ("ts:2024-03-02", "", (0,)),
        ("ts:2024-03-02", "utc", (1,)),
        ("ts:<2024-03-03T01:00", "", (0,)),
        ("ts:<2024-03-03T01:00", "utc", (0, 1)),
        ("ts:<2024-03-03T01:00Z", "", (0, 1)),
    ]:
        ui.open(range="all", q=query, tz=zone)
        finds(ui, *numbers)


def test_the_message_facet_finds_the_rows_that_it_counted(ui):
    ui.open(range="all")
    facet = ui.page.get_by_role("region", name="message")
    facet.get_by_role("button", name="message", exact=True).click()
    expect(facet.locator(".value").first).to_have_text("payment failed2")
    facet.get_by_role("button", name="payment failed", exact=True).click()
    finds(ui, 0, 2)


def test_clicked_terms_toggle_and_replace(ui):
    ui.open(range="all", q="payment AND failed")
    facet = ui.page.get_by_role("region", name="level")
    value = facet.get_by_role("button", name="ERROR", exact=True)
    value.click()
    finds(ui, 0, 1)
    expect(value).to_have_attribute("aria-pressed", "true")
    expect(value).to_be_focused()
    value.click()
    finds(ui, 0, 1, 2)
    expect(ui.box).to_have_value("payment AND failed")
    value.click()
    finds(ui, 0, 1)
    value.hover()
    facet.get_by_role("button", name="Exclude level ERROR").click()
    finds(ui, 2)
    expect(ui.box).to_have_value('payment AND failed -level:"ERROR"')


CLICKS = [
    ('a AND app:"x" AND b', 'app:"x"', "a AND b"),
    ('app:"x" AND b', 'app:"y"', 'b app:"y"'),
    ("APP: x b", 'app:"y"', 'b app:"y"'),
    ('NOT app:"x"', 'app:"x"', 'app:"x"'),
    ('NOT app:"x"', '-app:"x"', ""),
    ('-app:"x"', '-app:"y"', '-app:"x" -app:"y"'),
    ("-app:*", 'app:"x"', 'app:"x"'),
    ('app:"x"', "-app:*", "-app:*"),
    ("level:error", '-Severity:"ERROR"', '-Severity:"ERROR"'),
    ("level:(error OR warn)", 'Severity:"WARN"', 'Severity:"WARN"'),
    ('(Severity:"ERR" OR Severity:"ERROR")', '-Severity:"ERR"', '(Severity:"ERR" OR Severity:"ERROR") -Severity:"ERR"'),
    ('(Severity:"ERR" OR Severity:"ERROR") a', 'Severity:"INFO"', 'a Severity:"INFO"'),
    ('status:"500"', "status:500", ""),
    ("status:>=500", "status:502", "status:>=500 status:502"),
    ("status:[1 TO 5] /a  OR b/", "status:2", "status:[1 TO 5] /a  OR b/ status:2"),
    ('message:late message:="a b"', 'message:="c"', 'message:late message:="c"'),
    ('a OR app:"x"', 'app:"x"', '(a OR app:"x") app:"x"'),
    ('"app:\\"x\\" AND"', 'app:"x"', '"app:\\"x\\" AND" app:"x"'),
]


def test_what_a_click_makes_of_a_search(ui):
    ui.open()
    results = ui.page.evaluate(
        """async (clicks) => {
            const { demands, withTerm, withoutTerm } = await import("/ui/js/logs/choices.js");
            return clicks.map(([query, term]) => {
                const click = demands(query, term, "Severity") ? withoutTerm : withTerm;
                return [query, term, click(query, term, "Severity", false)];
            });
        }""",
        [list(click) for click in CLICKS],
    )
    assert list(map(tuple, results)) == CLICKS
