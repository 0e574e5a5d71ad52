"""The SQL tab's chart, as it is painted."""

import pytest
from playwright.sync_api import expect

from .sql_tab import run

START = "toDateTime('2024-03-01 00:00:00')"
HOUR = f"{START} + number * 3600"

NOTE_TEXTS = """const { fillText } = CanvasRenderingContext2D.prototype;
    CanvasRenderingContext2D.prototype.fillText = function (text, ...place) {
        const left = place[0] - this.measureText(text).width;
        if (this.textAlign === "right") (this.canvas.ticks ??= new Map()).set(text, left);
        fillText.call(this, text, ...place);
    };"""

STRETCHES = """async (canvas, name) => {
    const { color } = await import("/ui/js/theme.js");
    const wanted = color(name).match(/\\d+/g).map(Number);
    const { data, width } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const painted = Array(width).fill(" ");
    for (let at = 0; at < data.length; at += 4) {
        const isNear = wanted.every((part, offset) => Math.abs(data[at + offset] - part) < 12);
        if (isNear && data[at + 3] > 60) painted[(at / 4) % width] = "x";
    }
    return painted.join("").match(/x+/g)?.length ?? 0;
}"""


@pytest.fixture
def tab(ui):
    ui.page.add_init_script(NOTE_TEXTS)
    ui.open(tab="sql")
    return ui


def chart(ui, sql):
    """Gives the names of its lines."""
    run(ui, sql)
    ui.settle()
    expect(ui.page.locator("#sql-view .result")).to_be_attached()
    return ui.page.locator(".series .u-label").all_text_contents()[1:]


def stretches(ui, colour="line-0"):
    """How many pieces the line of this colour is in, from left to right."""
    return ui.page.locator(".series canvas").evaluate(STRETCHES, colour)


def counts(slot, seconds):
    """Of a row at each of these seconds from START."""
    return f"SELECT {slot} AS slot, count() FROM (SELECT {START} + arrayJoin({list(seconds)}) AS t) GROUP BY slot"


def test_a_line_breaks_at_a_silence_and_nowhere_else(tab):
    def hours(*numbers):
        return [hour * 3600 for hour in numbers]

    def days(*numbers):
        return [day * 86400 + 40000 for day in numbers]

    for slot, seconds, pieces in [
        ("toStartOfHour(t)", hours(*range(5), *range(14, 20)), 2),
        ("toStartOfHour(t)", hours(0, 10), 2),
        ("toStartOfHour(t)", hours(0, 1, 2, 4, 6, 7), 3),
        ("toStartOfHour(t)", hours(*range(30)), 1),
        ("toStartOfMinute(t)", [0, 60, 300, 720, 780], 3),
        ("toStartOfInterval(t, INTERVAL 7 MINUTE)", [*range(0, 3000, 60), *range(5000, 7000, 60)], 2),
        ("toDate(t)", days(0, 1, 2, 5, 6), 2),
        # Summer time starts on the thirtieth of these days, and months differ in length.
        ("toStartOfDay(t, 'Europe/Berlin')", days(*range(25, 35)), 1),
        ("toStartOfDay(t, 'Europe/Berlin')", days(20, 21, 29, 30, 31), 2),
        ("toStartOfInterval(t, INTERVAL 6 HOUR, 'Europe/Berlin')", hours(*range(690, 760)), 1),
        ("toStartOfMonth(t)", days(*range(0, 400, 10)), 1),
        ("toStartOfMonth(t)", days(0, 40, 100, 130), 2),
    ]:
        assert chart(tab, counts(slot, seconds)) == ["count()"]
        assert stretches(tab) == pieces, (slot, seconds)

    samples = f"SELECT {START} + number * 10 + number * number % 7 + (number >= 50) * {{}}, 5 FROM numbers(100)"
    for silence, pieces in [(0, 1), (900, 2)]:
        chart(tab, samples.format(silence))
        assert stretches(tab) == pieces


def test_one_line_breaks_where_the_others_go_on(tab):
    sql = f"""SELECT {HOUR} AS hour, arrayJoin(['a', 'b']) AS host, sum(if(host = 'a', 1, 5)) FROM numbers(200)
        WHERE host = 'a' OR number < 50 OR number IN (100, 150) GROUP BY hour, host"""
    assert chart(tab, sql) == ["a", "b"]
    assert [stretches(tab), stretches(tab, "line-1")] == [1, 3]


def test_a_cut_result_says_so_and_shows_no_hole_that_the_cut_made(tab):
    rows = f"SELECT {START} + number * 60 AS minute, count() FROM numbers(15000) {{}} GROUP BY minute ORDER BY {{}}"
    caption = tab.page.locator(".series figcaption")
    for condition, order, note, pieces in [
        ("", "abs(toInt64(minute) - toInt64(" + START + ") - 450000) DESC", "not in order of time", 1),
        ("", "minute", "past this chart's end", 1),
        ("WHERE number NOT BETWEEN 9000 AND 10000", "minute DESC", "past this chart's start", 2),
    ]:
        chart(tab, rows.format(condition, order))
        expect(caption).to_contain_text("The result is cut at 10,000 rows")
        expect(caption).to_contain_text(note)
        expect(caption).to_be_in_viewport()
        assert stretches(tab) == pieces
    chart(tab, rows.format("WHERE number < 10000", "minute"))
    expect(caption).to_have_count(0)


def test_there_is_a_line_for_each_value_that_rows_are_grouped_by(tab):
    rows = f"(SELECT {START} + intDiv(number, 12) * 3600 AS hour, number AS n FROM numbers(48))"
    by_status = f"SELECT hour, [500, 200, 404][n % 3 + 1] AS s, count() AS c FROM {rows} GROUP BY hour, s"
    statuses = ["200", "404", "500"]
    for sql, lines in [
        (by_status, statuses),
        (f"SELECT s, hour, c FROM ({by_status})", statuses),
        (f"SELECT count() AS c, hour FROM {rows} GROUP BY hour", ["c"]),
        (f"SELECT n % 3 AS s, max(hour), count() FROM {rows} GROUP BY s", []),
        (f"SELECT hour, c, s FROM ({by_status}) ORDER BY c", statuses),
        (f"SELECT hour, s, c / sum(c) OVER (PARTITION BY hour) FROM ({by_status})", statuses),
        (f"{by_status} UNION ALL SELECT hour, 0, count() FROM {rows} GROUP BY hour", ["0", *statuses]),
        # No hour has two values, and most values have one hour.
        (f"SELECT hour, [200, 200, 404, 500][intDiv(n, 12) + 1], count() FROM {rows} GROUP BY ALL", statuses),
        (f"SELECT hour, n % 12, count() FROM {rows} GROUP BY ALL", [str(value) for value in range(12)]),
        (f"SELECT hour, count() AS rows, max(n) AS status FROM {rows} GROUP BY hour", ["rows", "status"]),
        (f"SELECT {HOUR}, [200, 500][number % 2 + 1] AS status, number AS ms FROM numbers(9)", ["200", "500"]),
        (f"SELECT {HOUR}, 200 AS status FROM numbers(9)", []),
    ]:
        assert chart(tab, sql) == lines, sql


def test_levels_keep_their_colours(tab):
    def colours():
        return tab.page.locator(".series .u-marker").evaluate_all(
            """async (markers) => {
                const { color } = await import("/ui/js/theme.js");
                const names = ["error", "warn", "info", "debug", "other", "line-0", "line-1"];
                return markers.slice(1).map(({ style }) => names.find((name) => color(name) === style.borderColor));
            }"""
        )

    for values, name, wanted in [
        (["INFO", "ERROR"], "level", ["error", "info"]),
        (["dbg", "Warning", "fatal", "err", "odd"], "kind", ["debug", "error", "error", "other", "warn"]),
        ([30, 50], "level", ["info", "error"]),
        ([200, 300], "status", ["line-0", "error"]),
        (["d", "e"], "host", ["line-0", "error"]),
    ]:
        height = f"max(indexOf({values}, {name}))"
        chart(tab, f"SELECT {HOUR}, arrayJoin({values}) AS {name}, {height} FROM numbers(5) GROUP BY ALL")
        assert colours() == wanted, values
        assert stretches(tab, wanted[0]) == 1
    assert chart(tab, f"SELECT {HOUR}, 1 AS info, 2 AS warnings, 3 AS errors FROM numbers(5)")
    assert colours() == ["info", "warn", "error"]


def test_ticks_differ_and_say_their_values(tab):
    for base, step in [
        (100000, 1),
        (0.00005, 1e-7),
        (-2e9, 0.5),
        (0, 1e-12),
        (1e12, 1),
        (0.9999, 1e-6),
        (0, 1e6),
        (0, 1e20),
    ]:
        chart(tab, f"SELECT {HOUR}, {base} + number * {step} AS v FROM numbers(24)")
        ticks = dict(tab.page.locator(".series canvas").evaluate("canvas => [...canvas.ticks]"))
        values = [float(text.replace(",", "").replace("M", "e6")) for text in ticks]
        assert len(ticks) >= 3, (base, step, ticks)
        assert all(base - 10 * step <= value <= base + 33 * step for value in values), (base, step, ticks)
        assert min(ticks.values()) >= 0, "A label starts off the canvas"
        tab.page.locator(".series .u-over").hover(position={"x": 1, "y": 9})
        assert float(tab.page.locator(".series .u-value").last.text_content().replace(",", "")) == base
