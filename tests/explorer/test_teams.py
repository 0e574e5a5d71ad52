"""The explorer of a user who is limited to some rows of one table."""

import pytest
from conftest import Server
from playwright.sync_api import expect
from teams import PASSWORD, As, Users

from .test_users import sign_in


@pytest.fixture
def server(tmp_path):
    users = Users(tmp_path / "users")
    users.set("pay", "read", "--only", "shared.logs", "--rows", 'tenant:"pay"')
    server = Server(tmp_path / "data", *users.flags)
    root = As(server, "root")
    root.sql("CREATE DATABASE shared")
    rows = [("pay", "cart", "paid 1"), ("hr", "wages", "wage of 7"), ("pay", "cart", "paid 2")]
    text = "".join(f'tenant={tenant} service={service} message="{message}"\n' for tenant, service, message in rows)
    for target in ("database=shared", "table=wages"):
        assert root.ask(f"/ingest?format=logfmt&{target}", text).status == 200
    yield server
    server.stop()


def test_rows_facets_and_patterns_are_the_teams_own(ui):
    ui.page.goto(f"{ui.origin}/ui")
    sign_in(ui, "pay", PASSWORD)
    ui.shows(["paid 2", "paid 1"])
    expect(ui.page.locator("#table option")).to_have_text(["shared.logs"])
    expect(ui.page.get_by_role("region", name="service").locator(".value")).to_have_text(["cart2"])
    assert "wage" not in ui.page.content()
    ui.open(db="shared", table="logs", view="patterns")
    assert [(template, count) for count, _, template, _ in ui.cells(".pattern")] == [("paid <*>", "2")]
    ui.open(db="shared", table="logs", view="granules")
    expect(ui.page.locator("#view")).to_contain_text("a row filter hides them")
    ui.open(db="shared", table="logs", q="wage OR tenant:hr")
    ui.shows([])
