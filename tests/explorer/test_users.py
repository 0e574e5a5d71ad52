"""Signing in and out. Nothing that a user saw may be there for the next person at the browser."""

import signal
import subprocess

import pytest
from conftest import BINARY, Refusal, Server, wait_until
from playwright.sync_api import expect

PASSWORD = "pä:ss ✓"
# The table's name, a column's, and the values.
SECRET = "hush"


def change_users(folder, *arguments):
    subprocess.run([BINARY, "user", *arguments, "--users", folder / "users"], input=PASSWORD, text=True, check=True)


@pytest.fixture
def server(tmp_path):
    for name, rights in (("ana", "read"), ("bob", "read"), ("root", "admin")):
        change_users(tmp_path, "set", name, "--rights", rights)
    server = Server(tmp_path / "data", "--users", tmp_path / "users")
    with server.client(user="root", password=PASSWORD) as client:
        client.execute("CREATE TABLE hush_logs (message String, hush_field String) ORDER BY ()")
        client.execute("INSERT INTO hush_logs VALUES ('hush one', 'hush a'), ('hush two', 'hush b')")
    yield server
    server.stop()


def remove_ana(server):
    def is_refused():
        try:
            server.post("SELECT 1", user="ana", password=PASSWORD)
        except Refusal:
            return True
        return False

    change_users(server.data.parent, "remove", "ana")
    server.process.send_signal(signal.SIGHUP)
    wait_until(is_refused)


def sign_in(ui, name, password=PASSWORD):
    ui.page.get_by_label("User").fill(name)
    ui.page.get_by_label("Password").fill(password)
    ui.button("Sign in").click()


def enter(ui, query=""):
    ui.page.goto(f"{ui.origin}/ui?{query}")
    sign_in(ui, "ana")
    expect(ui.button("Sign out ana")).to_be_visible()
    ui.settle()


def back(ui):
    """Playwright's own `go_back` waits for a load, which a page from the back/forward cache never has."""
    ui.page.evaluate("history.back()")
    ui.page.wait_for_event("load")


def assert_nothing_is_left(ui):
    expect(ui.page.get_by_label("Password")).to_be_visible()
    traces = ui.page.evaluate(
        """() => [
            document.documentElement.outerHTML,
            location.href,
            JSON.stringify([history.state, { ...sessionStorage }, { ...localStorage }]),
            ...[...document.querySelectorAll("input, textarea")].map((field) => field.value),
        ]"""
    )
    assert [trace for trace in traces if SECRET in trace or '"ana"' in trace] == []


@pytest.mark.firefox
def test_a_link_outlasts_a_wrong_password(ui):
    ui.page.goto(f"{ui.origin}/ui?q=two")
    sign_in(ui, "ana", "wrong")
    expect(ui.page.locator("#refusal")).to_contain_text("password")
    assert_nothing_is_left(ui)
    sign_in(ui, "ana")
    ui.shows(["hush two"])
    ui.open(tab="sql", sql="SELECT currentUser()")
    assert ui.cells(".result tbody tr") == [["ana"]]


@pytest.mark.parametrize("waits", [True, False], ids=["after the refusal", "before the refusal"])
def test_a_password_that_is_typed_again_stays_hidden(ui, waits):
    ui.page.goto(f"{ui.origin}/ui")
    expect(ui.page.get_by_label("User")).to_be_focused()
    ui.page.keyboard.type("ana")
    ui.page.keyboard.press("Tab")
    ui.page.keyboard.type("wrong\n")
    if waits:
        expect(ui.page.locator("#refusal")).to_contain_text("password")
    ui.page.keyboard.type(PASSWORD)
    expect(ui.page.get_by_label("Password")).to_have_value(PASSWORD)
    expect(ui.page.get_by_label("User")).to_have_value("ana")
    ui.page.keyboard.press("Enter")
    ui.shows(["hush two", "hush one"])


@pytest.mark.firefox
def test_back_after_signing_out_shows_nothing(ui):
    ui.page.add_init_script("addEventListener('pageshow', (event) => event.persisted && (name += 'cached '))")
    enter(ui, "q=hush")
    ui.shows(["hush two", "hush one"])
    ui.open(tab="sql", sql="SELECT * FROM hush_logs")
    assert len(ui.cells(".result tbody tr")) == 2
    ui.open()
    ui.search("hush_field:*")
    ui.search("hush one")
    ui.button("Sign out ana").click()
    assert_nothing_is_left(ui)
    for _ in range(2):
        ui.page.go_back()
        assert_nothing_is_left(ui)
    for _ in range(2):
        back(ui)
        assert_nothing_is_left(ui)
    assert "cached" in ui.page.evaluate("name")


def test_the_next_user_does_not_get_the_searches_of_the_last(ui):
    enter(ui)
    ui.search("one")
    ui.search("two")
    ui.button("Sign out ana").click()
    sign_in(ui, "bob")
    ui.shows(["hush two", "hush one"])
    ui.page.go_back()
    ui.shows(["hush two", "hush one"])
    expect(ui.box).to_have_value("")


def test_the_next_user_does_not_get_the_sql_of_the_last(ui):
    enter(ui, "tab=sql")
    statement = ui.page.locator("#statement")
    statement.fill(f"SELECT '{SECRET * 20_000}'")
    ui.press("Run")
    statement.fill("SELECT 'hush, not run'")
    ui.page.reload()
    expect(statement).to_have_value("SELECT 'hush, not run'")
    ui.button("Sign out ana").click()
    assert_nothing_is_left(ui)
    sign_in(ui, "bob")
    ui.page.locator("#tabs").get_by_role("button", name="SQL").click()
    expect(statement).to_have_value("SELECT * FROM `hush_logs` LIMIT 100")
    for _ in range(2):
        ui.page.go_back()
        assert "not run" not in statement.input_value()
        assert SECRET not in ui.page.evaluate("location.hash")


@pytest.mark.parametrize("query", ["q=hush", "context=0", "view=patterns", "tab=sql&sql=SELECT+*+FROM+hush_logs"])
def test_a_removed_users_page_is_emptied(ui, server, query):
    enter(ui, query)
    expect(ui.page.locator("body")).to_contain_text("hush one")
    remove_ana(server)
    ui.page.evaluate("void import('/ui/js/state.js').then((state) => state.refresh())")
    assert_nothing_is_left(ui)
    expect(ui.page.locator("#refusal")).to_contain_text("password")


def test_a_removed_users_live_tail_ends_by_itself(ui, server):
    enter(ui, "live=1")
    expect(ui.messages.first).to_contain_text(SECRET)
    remove_ana(server)
    assert_nothing_is_left(ui)


def test_rows_are_never_kept_in_a_cache(ui):
    replies = []
    ui.page.on("response", lambda reply: reply.request.method == "POST" and reply.ok and replies.append(reply))
    enter(ui, "tab=sql&sql=SELECT+*+FROM+hush_logs")
    with ui.page.expect_download():
        ui.page.get_by_role("button", name="NDJSON").click()
    replies.append(ui.page.goto(f"{ui.origin}/?query=SELECT+1&default_format=JSON&user=ana&password={PASSWORD}"))
    assert {reply.headers["cache-control"] for reply in replies} == {"no-store"}
