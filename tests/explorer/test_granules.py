"""The granule map, against `system.query_log`."""

from collections import Counter

import pytest
from playwright.sync_api import expect

from .sql_tab import editor, run

LOGGED = {
    "Disqualified": "granules_disqualified",
    "Qualified": "granules_qualified",
    "Ambivalent": "granules_ambivalent",
    "Read": "granules_read",
    "Pruned by the threshold": "granules_pruned_by_threshold",
}
LETTERS = {"Disqualified": "d", "Qualified": "qPR", "Ambivalent": "apr", "Read": "Rr", "Pruned by the threshold": "Pp"}
SWITCHES = [
    "use_skip_indexes",
    "use_skip_indexes_for_top_k",
    "use_top_k_dynamic_filtering",
    "optimize_read_in_order",
    "use_sorted_in_filter",
    "use_adaptive_join_driver",
    "use_join_cardinality",
    "enable_join_runtime_filters",
]
QUERIES = [
    "SELECT * FROM grains WHERE n < 2001 ORDER BY ts DESC LIMIT 10",
    "SELECT * FROM grains WHERE n % 7 = 0 ORDER BY mixed LIMIT 5 OFFSET 5",
    "SELECT * FROM grains ORDER BY ts LIMIT 0",
    "SELECT n FROM grains WHERE n BETWEEN 101 AND 1202",
    "SELECT n FROM grains WHERE n IN (5, 1500, 2999) AND mixed >= 0",
    "SELECT count() FROM grains WHERE n > 1001",
    "SELECT n % 3 AS k, sum(mixed), argMax(n, mixed) FROM grains WHERE n > 1001 GROUP BY k",
    "SELECT count() FROM grains AS a JOIN (SELECT n FROM grains ORDER BY ts DESC LIMIT 9) AS b ON a.mixed = b.n",
    "SELECT n FROM grains WHERE n IN (SELECT mixed FROM grains WHERE n < 6)",
]


@pytest.fixture
def client(server):
    """Once, and not for each compression."""
    with server.client() as client:
        yield client


def legend(ui):
    return {label: int(count.replace(",", "")) for label, count, *_ in ui.cells(".fates tr")}


def logged(client, pattern):
    [counts] = client.execute(
        f"SELECT {', '.join(LOGGED.values())} FROM system.query_log WHERE query LIKE %(pattern)s "
        "ORDER BY event_time_microseconds DESC LIMIT 1",
        {"pattern": pattern},
    )
    return dict(zip(LOGGED, counts, strict=True))


def fill_granules(client, table, count):
    """Each of two rows."""
    client.execute(f"CREATE TABLE {table} (ts DateTime, n UInt32) ORDER BY ts SETTINGS index_granularity = 2")
    client.execute(f"INSERT INTO {table} SELECT 1700000000 + number, number FROM numbers({count * 2})")
    client.execute(f"OPTIMIZE TABLE {table} FINAL")


@pytest.fixture(scope="module")
def grains(server):
    """A part of several runs, and later rows beside it."""
    rows = "INSERT INTO grains SELECT 1700000000 + number, number, number * 7919 % 3000 FROM numbers"
    with server.client() as client:
        client.execute(
            "CREATE TABLE grains (ts DateTime, n UInt32, mixed UInt32) ORDER BY ts SETTINGS index_granularity = 4"
        )
        client.execute(f"{rows}(2400)")
        client.execute("OPTIMIZE TABLE grains FINAL")
        client.execute(f"{rows}(2400, 600)")


@pytest.mark.usefixtures("grains")
def test_the_legend_and_the_squares_count_as_the_log_does(ui, client):
    ui.open(tab="sql", view="granules")
    seen = Counter()
    for off in [[], *([switch] for switch in SWITCHES), SWITCHES]:
        for sql in QUERIES:
            with ui.page.expect_response(lambda reply, sql=sql: sql in (reply.request.post_data or "")) as reply:
                ui.page.evaluate(
                    "step => import('/ui/js/state.js').then(({ go }) => go(step))", {"sql": sql, "off": off}
                )
            letters = Counter("".join(reply.value.json()["granules"]))
            ui.settle()
            counts = logged(client, sql)
            assert {label: sum(letters[one] for one in own) for label, own in LETTERS.items()} == counts, (sql, off)
            assert legend(ui) == (counts if letters else {}), (sql, off)
            seen += letters
    assert set(seen) == set("dqPRapr")


def test_a_query_that_is_stopped_early_counts_as_the_log_does(ui, client, table):
    fill_granules(client, table, 20_000)
    ui.open(tab="sql", view="granules")
    for sql in (
        f"SELECT n FROM {table}",
        f"SELECT n FROM {table} ORDER BY ts DESC",
        f"SELECT DISTINCT n FROM {table} LIMIT 3",
        f"SELECT n FROM {table} ORDER BY n LIMIT 9999 SETTINGS max_rows_to_read = 100, read_overflow_mode = 'break'",
    ):
        run(ui, sql)
        ui.settle()
        assert legend(ui) == logged(client, sql), sql


def test_a_square_shows_its_verdict_and_whether_it_was_read(ui, client, table):
    fill_granules(client, table, 6)
    ui.open(tab="sql", view="granules", sql=f"SELECT n FROM {table} WHERE n < 7 ORDER BY ts DESC LIMIT 2")
    canvas, told = ui.page.locator(".map canvas"), []
    for granule in range(6):
        canvas.hover(position={"x": 28 * granule + 13, "y": 13})
        told.append(ui.page.locator(".map figcaption").text_content().split(": ")[1])
    pruned, out = "qualified; not read, pruned by the threshold", "disqualified; not read"
    assert told == [pruned, pruned, "qualified; read", "ambivalent; read", out, out]
    square, dot, dash = 26 * 26, 14 * 14, 14 * 4
    assert ui.pixels(".map canvas", "disqualified", "qualified", "ambivalent", "read", "pruned") == [
        2 * square,
        3 * square - dot - 2 * dash,
        square - dot,
        2 * dot,
        2 * dash,
    ]

    editor(ui).fill(f"SELECT n FROM {table}")
    ui.page.get_by_role("switch", name="Sort IN lists").click()
    ui.settle()
    assert (ui.state["sql"], legend(ui)["Read"]) == ([f"SELECT n FROM {table}"], 6)


def test_a_search_is_drawn_as_the_log_has_it_and_obeys_the_switches(ui, client, table):
    fill_granules(client, table, 500)
    ui.open(table=table, q="n:<799", view="granules")
    counts = logged(client, f"SELECT %_row%, _seq FROM `{table}`%")
    assert legend(ui) == counts
    assert all(counts.values())
    assert counts["Disqualified"] + counts["Qualified"] + counts["Ambivalent"] == 500

    for switch in ("Classify by indexes", "Read the best first", "Prune by the threshold", "Read in the key's order"):
        ui.page.get_by_role("switch", name=switch).click()
        ui.settle()
    assert legend(ui)["Read"] == 500
    assert len(ui.state["off"]) == 4


def test_one_read_granule_shows_among_very_many(ui, client, table):
    fill_granules(client, table, 20_000)
    ui.open(tab="sql", view="granules", sql=f"SELECT ts FROM {table} WHERE n = 12345")
    assert list(legend(ui).values()) == [19_999, 0, 1, 1, 0]
    expect(ui.page.locator(".map figcaption")).to_contain_text("with a band for each verdict")
    assert min(ui.pixels(".map canvas", "read", "ambivalent")) >= 10

    # A table of a million granules takes too long to write here, so the same reply is stretched to one.
    def stretch(route):
        answer = route.fetch().json()
        route.fulfill(json=answer | {"granules": [*answer["granules"], "d" * 980_000]})

    ui.page.route("**/api/query", stretch)
    ui.press("Run")
    expect(ui.page.locator(".map figcaption")).to_contain_text("1,000,000 granules")
    assert ui.page.locator(".map canvas").bounding_box()["height"] < 400
    assert ui.pixels(".map canvas", "read")[0] >= 20
    assert ui.pixels(".map canvas", "ambivalent")[0] >= 10
