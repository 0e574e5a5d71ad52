"""Times searches in the explorer, from the press of Enter until Chromium has painted their rows and histogram."""

import random
import shutil
import statistics
import sys
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import Page, expect, sync_playwright

from .ablate import print_row
from .engine import RaceError
from .grainlog import Grainlog
from .wide_logs import loaded_server, options_for_either
from .workload import draw_values

SEARCHES = {
    "every row": "",
    "a word": "{word}",
    "a common word": "{thing}",
    "a phrase": '"{phrase}"',
    "a prefix": "{thing:.3}*",
    "fields": "level:error -service:{service}",
    "a comparison": "status:>=500",
    "one request": "request_id:{request}",
    "a number in the text": "{order}",
}

WIDE_SEARCHES = SEARCHES | {
    "a comparison": "ctx.request.status:>=500",
    "one request": "ctx.request.id:{request}",
    "a rare key": "ctx.merchant.m{region}.field_1:*",
    "every field": "*:{word}",
}

# The default range is the newest hour of the generated day.
RANGES = {"an hour": "", "every row": "all"}

# A message that is posted during a frame's callbacks is handled once that frame has been painted.
WATCH_NEXT_SEARCH = """() => {
    const page = document.getElementById("logs");
    window.painted = new Promise((resolve) => {
        addEventListener("keydown", ({ timeStamp }) => {
            const observer = new MutationObserver(() => {
                if (page.ariaBusy !== "false") return;
                observer.disconnect();
                const { port1, port2 } = new MessageChannel();
                port1.onmessage = () => resolve(performance.now() - timeStamp);
                requestAnimationFrame(() => port2.postMessage(null));
            });
            observer.observe(page, { attributeFilter: ["aria-busy"] });
        }, { once: true, capture: true });
    });
}"""


def time_search(page: Page, server: Grainlog, search: str) -> tuple[float, int]:
    """The milliseconds to paint, and the rows found. The page must agree with SQL on those."""
    box = page.get_by_role("combobox", name="Search")
    box.fill(search)
    # As a person's pause would, this lets the last search's facets and the box's completions finish.
    expect(page.locator("#facets")).to_have_attribute("aria-busy", "false", timeout=60_000)
    page.wait_for_timeout(300)
    page.evaluate(WATCH_NEXT_SEARCH)
    box.press("Enter")
    milliseconds = float(page.evaluate("painted"))

    sql = page.locator("#translated code").text_content() or ""
    count = int(server.query(f"SELECT count() FROM ({sql.rpartition('ORDER BY')[0]})"))
    total, rows = page.locator("#total").inner_text(), page.locator("#view .row").count()
    searched = parse_qs(urlsplit(page.url).query).get("q", [""])[0]
    if (searched, total.split()[0], rows) != (search, f"{count:,}", min(count, 100)):
        raise RaceError(f"For `{search}` the page counts {total} and shows {rows}, but SQL counts {count:,}")
    return milliseconds, count


def main() -> None:
    options = options_for_either("bench/paint", __doc__)
    templates, request = (WIDE_SEARCHES, "`ctx.request.id`") if options.wide else (SEARCHES, "request_id")
    chromium = shutil.which("chromium") or sys.exit("chromium is not on PATH")
    with loaded_server(options) as (_, server), sync_playwright() as playwright:
        request_ids = server.query(f"SELECT {request} FROM logs ORDER BY ts DESC LIMIT 1000").decode().split()
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        rng = random.Random(options.seed)

        print(f"{options.rows:,} rows, Chromium {browser.version}\n")
        print_row("range", "search", "rows found", "median, ms", "slowest, ms")
        print_row("---", "---", "---:", "---:", "---:")
        for range_name, parameter in RANGES.items():
            page.goto(f"{server.url}/ui?table=logs&range={parameter}")
            for name, template in templates.items():
                searches = [template.format_map(draw_values(rng, request_ids)) for _ in range(options.runs + 1)]
                _warm_up, *runs = (time_search(page, server, search) for search in searches)
                times, counts = zip(*runs, strict=True)
                found, median = statistics.median_low(counts), statistics.median(times)
                print_row(range_name, name, f"{found:,}", f"{median:.0f}", f"{max(times):.0f}")


if __name__ == "__main__":
    main()
