"""The explorer, as a test uses it."""

from urllib.parse import parse_qs, urlencode, urlsplit

from playwright.sync_api import expect


class Explorer:
    def __init__(self, page, server):
        self.page = page
        self.server = server
        self.faults = []
        self.box = page.get_by_role("combobox", name="Search")
        self.rows = page.locator("#view .row")
        self.messages = page.locator("#view .message")
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.on("console", lambda line: "Content Security Policy" in line.text and self.faults.append(line.text))
        page.on("request", lambda request: self.origin in request.url or self.faults.append(request.url))

    @property
    def origin(self):
        return f"http://127.0.0.1:{self.server.http}"

    @property
    def state(self):
        """The URL's parameters."""
        return parse_qs(urlsplit(self.page.evaluate("location.href")).query)

    def open(self, **state):
        response = self.page.goto(f"{self.origin}/ui?{urlencode(state, doseq=True)}")
        self.settle()
        return response

    def settle(self):
        expect(self.page.locator("main:not([hidden])")).to_have_attribute("aria-busy", "false")

    def search(self, query):
        self.box.fill(query)
        self.box.press("Enter")
        self.settle()

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def press(self, name):
        self.button(name).click()
        self.settle()

    def shows(self, messages):
        """The search finds just these, and its first page is on show."""
        expect(self.page.locator("#total")).to_have_text(f"{len(messages):,} row{'s' * (len(messages) != 1)}")
        self.settle()
        assert self.messages.all_text_contents()[:100] == messages[:100]

    def scroll_to_end(self, between_pages=lambda: None):
        end = self.page.locator("#view > .end")
        while end.text_content() == "Loading…":
            count = self.rows.count()
            between_pages()
            end.scroll_into_view_if_needed()
            expect(self.rows.nth(count).or_(end.filter(has_text="every row")).first).to_be_attached()
        return self.messages.all_text_contents()

    def hold(self, piece=""):
        """Keeps queries that hold this piece from the server, until the function that it gives is called."""
        held, is_holding = [], [True]

        def decide(route):
            held.append(route) if is_holding and piece in route.request.post_data else route.continue_()

        def release():
            is_holding.clear()
            for route in held:
                route.continue_()

        self.page.route("**/api/query", decide)
        return release

    def drag(self, start, end):
        """Over the histogram, between shares of its width."""
        plot = self.page.locator("#histogram .u-over").bounding_box()
        middle = plot["y"] + plot["height"] / 2
        self.page.mouse.move(plot["x"] + plot["width"] * start, middle)
        self.page.mouse.down()
        self.page.mouse.move(plot["x"] + plot["width"] * end, middle, steps=2)
        self.page.mouse.up()

    def cells(self, selector):
        """The text of each child of each element."""
        return self.page.locator(selector).evaluate_all(
            "all => all.map(element => [...element.children].map(cell => cell.textContent))"
        )

    def pixels(self, canvas, *colors):
        """How many of a canvas's pixels have each of these colours of the theme."""
        return self.page.locator(canvas).evaluate(
            """async (canvas, names) => {
                const { color } = await import("/ui/js/theme.js");
                const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
                return names.map((name) => {
                    const [red, green, blue] = color(name).match(/\\d+/g).map(Number);
                    let count = 0;
                    for (let at = 0; at < data.length; at += 4) {
                        count += data[at] === red && data[at + 1] === green && data[at + 2] === blue;
                    }
                    return count;
                });
            }""",
            colors,
        )
