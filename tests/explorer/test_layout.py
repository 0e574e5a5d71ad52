"""What fits on a small screen, and what the list shows of a long message."""

import subprocess

import pytest
from conftest import BINARY, Server
from playwright.sync_api import expect

pytestmark = pytest.mark.usefixtures("logs")


def test_a_short_window_has_room_for_rows(ui):
    ui.open()
    for width, height in ((844, 340), (667, 320), (390, 400)):
        ui.page.set_viewport_size({"width": width, "height": height})
        assert ui.page.locator("#view").bounding_box()["height"] >= 240
        ui.page.locator("#range").click()
        expect(ui.button("All time")).to_be_in_viewport(ratio=1)
        expect(ui.button("Apply")).to_be_in_viewport(ratio=1)
        ui.page.keyboard.press("Escape")
        if width == 844:
            expect(ui.rows.nth(2)).to_be_in_viewport(ratio=0.99)
        ui.page.locator("#logs").evaluate("tab => tab.scrollTo(0, tab.scrollHeight)")
        expect(ui.page.locator("#view")).to_be_in_viewport(ratio=0.99)
        ui.page.locator("#logs").evaluate("tab => tab.scrollTo(0, 0)")


def test_a_narrow_window_shows_the_whole_time_range(ui):
    ui.page.set_viewport_size({"width": 390, "height": 660})
    ui.open(**{"from": "2024-03-01T10:00:00Z", "to": "2024-03-01T10:30:00Z"})
    assert ui.page.locator("#range-label").evaluate("label => label.scrollWidth <= label.clientWidth")
    ui.press("Fields")
    expect(ui.page.get_by_label("Find a field")).to_be_in_viewport()


def test_on_a_phone_the_buttons_share_one_row(ui):
    ui.page.set_viewport_size({"width": 390, "height": 844})
    for state in ({}, {"range": "1h"}, {"live": 1}, {"from": "2024-03-01", "to": "2024-03-03"}):
        ui.open(**state)
        assert len({ui.button(name).bounding_box()["y"] for name in ("Live", "New alert", "Saved")}) == 1, state


def test_the_top_bar_fits_once_signed_in(ui, tmp_path):
    name, users = "alexandra_of_the_payments_team", tmp_path / "users"
    subprocess.run([BINARY, "user", "set", name, "--rights", "admin", "--users", users], input=b"secret", check=True)
    ui.server = Server(tmp_path / "data", "--users", users)
    try:
        ui.server.post("CREATE TABLE payments (message String) ORDER BY ()", user=name, password="secret")
        ui.page.goto(f"{ui.origin}/ui")
        ui.page.get_by_label("User").fill(name)
        ui.page.get_by_label("Password").fill("secret")
        ui.press("Sign in")
        expect(ui.page.locator("#notice pre").first).to_contain_text(f"--user {name} --table payments")
        for width in (320, 390, 560, 760):
            ui.page.set_viewport_size({"width": width, "height": 844})
            for control in ui.page.locator("#top :is(button, select)").all():
                expect(control).to_be_in_viewport(ratio=0.99)
            assert ui.page.locator("#table").bounding_box()["width"] >= 110
            assert ui.page.locator("#sign-out").bounding_box()["width"] >= 70
    finally:
        ui.server.stop()


def test_an_underscore_shows_in_the_search_box(ui):
    def picture(text):
        ui.box.fill(text)
        ui.box.blur()
        return ui.box.screenshot()

    ui.open()
    ui.box.evaluate("box => box.style.fontFamily = 'DejaVu Sans Mono'")
    assert picture("a_b") != picture("a b")


# Whether the browser paints the element at its own middle, so that nothing clips it.
IS_PAINTED = """mark => {
    mark.closest(".row").scrollIntoView({ block: "nearest" });
    const { x, y, width, height } = mark.getClientRects()[0];
    return document.elementFromPoint(x + width / 2, y + height / 2) === mark;
}"""


@pytest.mark.firefox
def test_a_match_deep_in_a_long_text_shows_in_the_list(ui, server, table):
    frames = "".join(f"\n\tat com.shop.Checkout.step{number}(Checkout.java:{number})" for number in range(60))
    trace = f"java.lang.IllegalStateException: no account{frames}\nCaused by: socket refused{frames}"
    texts = [
        trace,
        "word " * 3000 + "refused at last",
        "連接失敗 " * 40 + "refused",
        "a\nb\nc\nrefused",
        "just refused",
    ]
    with server.client() as client:
        client.execute(f"CREATE TABLE {table} (message String, stack String) ORDER BY ()")
        client.execute(f"INSERT INTO {table} VALUES", [("failed", trace), *((text, "") for text in texts)])
    ui.open(table=table, q="*:refused")
    expect(ui.messages.first).to_have_text("just refused")
    expect(ui.messages.nth(4)).to_contain_text("java.lang.IllegalStateException: no account")
    expect(ui.messages.nth(4)).to_contain_text("… Caused by: socket refused")
    for width in (1280, 390):
        ui.page.set_viewport_size({"width": width, "height": 800})
        ui.page.evaluate("new Promise(requestAnimationFrame)")
        assert [row.locator("mark").first.evaluate(IS_PAINTED) for row in ui.rows.all()] == [True] * 6
