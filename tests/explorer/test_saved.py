"""Saved searches: one user saves, and a teammate at another browser opens, replaces and deletes."""

import pytest
from conftest import Server
from playwright.sync_api import expect
from teams import PASSWORD, As, Users

from .logs import ROWS, newest_first
from .test_users import sign_in

ERRORS = newest_first(lambda row: row["level"] == "ERROR")
API = 'service:"api"'


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    users = Users(tmp_path_factory.mktemp("users") / "users")
    users.set("ana", "read")
    users.set("bob", "read")
    users.set("api", "read", "--rows", API)
    server = Server(tmp_path_factory.mktemp("data"), *users.flags)
    lines = (f'ts={it["ts"]} level={it["level"]} service={it["service"]} message="{it["message"]}"\n' for it in ROWS)
    root = As(server, "root")
    root.sql("CREATE DATABASE `other db`")
    assert root.ask("/ingest?format=logfmt", "".join(lines)).status == 200
    assert root.ask("/ingest?format=logfmt&database=other+db&table=jobs", "message=done\n").status == 200
    yield server
    server.stop()


@pytest.fixture
def root(server):
    root = As(server, "root")
    yield root
    with root.client() as client:
        for name, *table, rows in client.execute("SELECT name, database, table, row_filter FROM system.saved_searches"):
            names = dict(zip("ndt", (name, *table), strict=True))
            drop = f"DROP SEARCH {{n:Identifier}} ON {{d:Identifier}}.{{t:Identifier}} FOR ROWS '{rows}'"
            root.sql(drop, **{f"param_{key}": value for key, value in names.items()})


class Dialog:
    def __init__(self, ui, user, link=""):
        ui.page.goto(f"{ui.origin}/ui?{link}")
        sign_in(ui, user, PASSWORD)
        expect(ui.page.locator("#total")).not_to_be_empty()
        ui.settle()
        self.ui = ui
        self.element = ui.page.get_by_role("dialog", name="Saved searches")
        self.names = self.element.locator("a b")
        self.name = self.element.get_by_label("Save this search as")
        self.question = self.element.get_by_role("group", name="Confirm")

    def show(self):
        self.ui.button("Saved").click()
        self.settle()

    def settle(self):
        expect(self.element.locator("#saved-list")).to_have_attribute("aria-busy", "false")

    def save(self, name):
        self.name.fill(name)
        self.name.press("Enter")

    def says(self, text):
        expect(self.element).to_contain_text(text)
        self.settle()

    def answer(self, label):
        self.question.get_by_role("button", name=label).click()


def stored(root):
    return root.sql("SELECT name, search, parameters, owner FROM system.saved_searches FORMAT TSVRaw").splitlines()


@pytest.mark.firefox
def test_a_teammate_opens_what_a_reader_has_saved(ui, second_ui, root):
    name = "<img src=x> `5xx` 'ü' \\"
    ana = Dialog(ui, "ana", "range=all&col=service&col=message")
    # With no Enter.
    ui.box.fill("level:ERROR")
    ana.show()
    ana.says("Nobody on your team has saved a search yet.")
    ana.save(f"  {name} ")
    expect(ana.names).to_have_text([name])
    assert stored(root) == [f"{name}\tlevel:ERROR\trange=all&col=service&col=message\tana"]

    bob = Dialog(second_ui, "bob", "db=other+db&table=jobs&view=patterns&q=done&range=1h")
    bob.show()
    expect(bob.element.get_by_role("link")).to_contain_text("logs · All time · columns service, message")
    expect(bob.element.get_by_role("link")).to_contain_text("by ana")
    bob.names.click()
    second_ui.shows(ERRORS)
    assert second_ui.state == {"table": ["logs"], "q": ["level:ERROR"], "range": ["all"], "col": ["service", "message"]}
    expect(second_ui.box).to_have_value("level:ERROR")
    second_ui.page.go_back()
    expect(second_ui.box).to_have_value("done")


def test_a_fixed_range_is_the_same_instants_in_another_zone(ui, root):
    ana = Dialog(ui, "ana", "from=2024-03-01+15:30:00&to=2024-03-01+15:31:00&view=granules")
    ana.show()
    ana.save("minute")
    ana.says("Saved “minute”.")
    ui.open(tz="utc", table="logs")
    ana.show()
    ana.says("2024-03-01 10:00:00 – 10:01:00 · granules view")
    link = ana.element.get_by_role("link").get_attribute("href")
    ana.names.click()
    expect(ui.page.locator("#total")).to_have_text("12 rows")
    opened = ui.state
    assert opened["view"] == ["granules"]
    ui.page.goto(ui.origin + link)
    assert ui.state == opened


def test_the_span_of_a_why_is_saved_as_instants_and_only_with_that_view(ui, root):
    ana = Dialog(ui, "ana", "range=all&view=why&why=2024-03-01T15:50:00/2024-03-01T15:55:00")
    ana.show()
    ana.save("spike")
    ana.says("Saved “spike”.")
    ui.page.keyboard.press("Escape")
    ui.press("Rows")
    ana.show()
    ana.save("rows")
    ana.says("Saved “rows”.")
    assert "rows\t\trange=all\tana" in stored(root)

    ui.open(tz="utc", table="logs")
    ana.show()
    ana.says("why view of 2024-03-01 10:20:00 – 10:25:00")
    ana.names.filter(has_text="spike").click()
    expect(ui.page.locator(".compared")).to_contain_text("60 rows in 2024-03-01 10:20:00 – 10:25:00")


def test_only_its_owner_or_an_admin_replaces_or_deletes_one_and_is_asked_first(ui, second_ui, root):
    As(ui.server, "ana").sql("CREATE SEARCH mine ON logs AS 'refused'", "CREATE SEARCH old ON logs AS 'reset'")
    before = stored(root)
    bob = Dialog(second_ui, "bob", "q=timer")
    bob.show()
    expect(bob.names).to_have_text(["mine", "old"])
    expect(bob.element.locator("li button")).to_have_count(0)
    bob.save("mine")
    bob.says("`ana` has already saved a search `mine`")
    expect(bob.question).to_be_hidden()

    ana = Dialog(ui, "ana", "q=cache&range=7d")
    ana.show()
    ana.save("mine")
    ana.says("Replace “mine” with the present search?")
    ana.answer("Cancel")
    ui.button("Delete old").click()
    ana.says("Delete “old” for everyone?")
    assert stored(root) == before
    ana.answer("Delete")
    expect(ana.names).to_have_text(["mine"])
    ui.button("Replace mine").click()
    ana.answer("Replace")
    ana.says("Replaced “mine”.")
    assert stored(root) == ["mine\tcache\trange=7d\tana"]

    # Her list is now out of date.
    root.sql("CREATE OR REPLACE SEARCH mine ON logs AS 'served'")
    ui.button("Delete mine").click()
    ana.answer("Delete")
    ana.says("Only `root` or an admin may")
    assert stored(root) == ["mine\tserved\t\troot"]


def test_a_team_has_its_own_and_an_admin_tells_namesakes_apart(ui, second_ui, root):
    root.sql("CREATE SEARCH errors ON logs AS 'hush'")
    team = Dialog(ui, "api", "q=refused")
    team.show()
    team.says("Nobody on your team")
    team.save("errors")
    expect(team.names).to_have_text(["errors"])
    assert "hush" not in ui.page.content()

    admin = Dialog(second_ui, "root")
    admin.show()
    admin.element.get_by_role("listitem").filter(has_text=API).get_by_role("button", name="Delete").click()
    admin.says("Delete “errors”, which api saved, for everyone?")
    admin.answer("Delete")
    admin.says("Deleted “errors”.")
    assert stored(root) == ["errors\thush\t\troot"]


def test_the_keyboard_alone_does_it_all_on_a_narrow_screen(ui, root):
    root.sql(
        f"CREATE SEARCH {'wide' * 50} ON logs AS '{'long' * 200}'", "CREATE SEARCH `a job` ON `other db`.jobs AS ''"
    )
    ui.page.set_viewport_size({"width": 390, "height": 844})
    ana, keys = Dialog(ui, "ana", "q=level:ERROR"), ui.page.keyboard
    ui.box.blur()
    keys.press("s")
    expect(ana.names).to_have_text(["wide" * 50, "a job"])
    for key in ("ArrowDown", "ArrowDown", "Tab"):
        keys.press(key)
    keys.type("told\n")
    expect(ana.names).to_have_text(["told", "wide" * 50, "a job"])
    for part in (ana.element, ana.element.locator("#saved-list"), ui.page.locator("html")):
        assert part.evaluate("it => it.scrollWidth <= it.clientWidth && it.getBoundingClientRect().right <= 390")

    keys.press("Escape")
    keys.press("s")
    expect(ana.names).to_have_count(3)
    keys.type("JOB other\n")
    ui.shows(["done"])
    keys.press("s")
    expect(ana.names).to_have_count(3)
    keys.type("told")
    for key in ("ArrowDown", "Tab", "Enter", "Tab", "Enter"):
        keys.press(key)
    ana.says("Deleted “told”.")
    expect(ana.element.get_by_role("searchbox")).to_be_focused()


def test_a_stored_search_cannot_open_sql_and_a_faulty_one_says_why(ui, root):
    root.sql(
        "CREATE TABLE brief (message String) ORDER BY ()",
        "CREATE SEARCH orphan ON brief AS '' WITH 'range=soon'",
        "DROP TABLE brief",
        "CREATE SEARCH sly ON logs AS 'level:ERROR' WITH 'tab=sql&sql=SELECT+1&table=brief&q=x&range=all'",
    )
    ana = Dialog(ui, "ana")
    ui.box.fill("nonesuch:1")
    ana.show()
    ana.says("brief · Unknown time range · the table is gone")
    ana.save("typo")
    ana.says("There is no field `nonesuch`")
    expect(ana.name).to_have_value("typo")
    ana.names.first.click()
    ui.shows(ERRORS)
    assert ui.state == {"table": ["logs"], "q": ["level:ERROR"], "range": ["all"]}
