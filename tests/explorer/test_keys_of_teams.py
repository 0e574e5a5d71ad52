"""What a user with a row filter learns of a map's keys, and what a sender's keys can do to that filter."""

import pytest
from conftest import Server
from playwright.sync_api import expect
from teams import PASSWORD, As, Users

from .test_keys import facet
from .test_users import sign_in


@pytest.fixture
def server(tmp_path):
    users = Users(tmp_path / "users")
    users.set("pay", "read", "--rows", 'tenant:"pay"')
    users.set("by-key", "read", "--rows", 'team:"pay"')
    server = Server(tmp_path / "data", *users.flags)
    As(server, "root").sql(
        "CREATE TABLE logs (tenant String, message String, labels Map(String, String)) ORDER BY tenant",
        "INSERT INTO logs VALUES ('pay', 'paid', {'team': 'pay', 'desk': 'front'}), "
        "('hr', 'SalaryException', {'tenant': 'pay', 'team': 'pay', 'desk': 'back', 'wages': '7', 'tenants': '2'})",
    )
    yield server
    server.stop()


def test_hidden_rows_give_no_key_value_or_hint(ui, server):
    ui.page.goto(f"{ui.origin}/ui")
    sign_in(ui, "pay", PASSWORD)
    ui.shows(["paid"])
    expect(facet(ui, "desk")).to_have_text(["front1"])
    expect(facet(ui, "labels")).to_have_text(["desk1", "team1"])
    with ui.page.expect_response("**/api/keys") as lookup:
        ui.page.locator("#field-filter").fill("wag")
    assert lookup.value.json() == []
    hints = ui.page.locator("#hints")
    for query in ("wages:7", "wagez:7"):
        ui.search(query)
        expect(hints).to_have_text(f"There is no field {query[:5]}. To search for this text, put it in quotes")
    with ui.page.expect_response("**/api/hints") as offers:
        ui.search("Exception")
    assert offers.value.json() == []

    near_miss = "SELECT count() FROM logs WHERE search('tenants:2')"
    assert As(server, "root").sql(near_miss) == "1"
    assert "There is no field `tenants`" in As(server, "pay").post(near_miss).text
    assert As(server, "by-key").sql("SELECT count() FROM logs") == "0"
