"""Tokens, which stand for a password and are revoked one by one."""

import base64

import pytest
from conftest import wait_until
from teams import As, ask, reload

pytest_plugins = ["stores", "teams"]


def send(server, authorization):
    return ask(server, {"Authorization": authorization}, "/ingest", "a line\n")


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def test_a_token_works_wherever_a_password_does_and_gives_its_users_rights(start, users):
    users.set("ship", "ingest", "--no-password")
    token = users.run("token", "ship")
    assert token not in users.path.read_text()
    server = start(*users.flags)
    ways = ["Bearer {}", "Token {}", "ApiKey {}", "Token ship:{}"]
    ways = [way.format(token) for way in ways] + [f"ApiKey {encoded(token)}", f"Basic {encoded(f'ship:{token}')}"]
    assert [send(server, way).status for way in ways] == [200] * len(ways)
    for user in ("ship", "default"):
        with server.client(user=user, password=token) as client:
            assert client.execute("SELECT currentUser()") == [("ship",)]
            with pytest.raises(Exception, match="may not read rows"):
                client.execute("SELECT * FROM logs")
    for wrong in (f"Bearer {token}0", f"Bearer {token[:-1]}", f"Token root:{token}", "Bearer glt_"):
        reply = send(server, wrong)
        assert reply.status == 403
        assert "the token is wrong" in reply.text
    As(server, "ship").refusal("SELECT 1", "AUTHENTICATION_FAILED")
    assert As(server, "root").sql("SELECT count() FROM logs") == str(len(ways))


def test_revoking_a_token_ends_its_connections_and_no_others(start, users):
    users.set("ship", "ingest")
    leaked, kept = (users.run("token", "ship", "--label", label) for label in ("web-1", "web-2"))
    server = start(*users.flags)
    with (
        server.client(password=leaked) as thief,
        server.client(password=kept) as web,
        As(server, "ship").client() as own,
    ):
        assert [client.execute("SELECT 1") for client in (thief, web, own)] == [[(1,)]] * 3
        sockets = [client.connection.socket for client in (web, own)]
        users.run("revoke", "ship", "web-1")
        new = users.run("token", "ship")
        reload(server)
        with pytest.raises(Exception, match="wrong, revoked or expired"):
            thief.execute("SELECT 1")
        assert [client.execute("SELECT 1") for client in (web, own)] == [[(1,)]] * 2
        assert [client.connection.socket for client in (web, own)] == sockets
    assert [send(server, f"Bearer {token}").status for token in (leaked, kept, new)] == [403, 200, 200]
    assert users.run("list") == "root\tadmin\nship\tingest\ttoken web-2\ttoken 1"

    users.set("ship", "read")
    reload(server)
    assert "has read rights" in send(server, f"Bearer {kept}").text
    users.run("remove", "ship")
    users.set("ship", "ingest")
    reload(server)
    assert "the token is wrong" in send(server, f"Bearer {kept}").text


def test_a_token_expires_with_no_reload(start, users):
    lasting = users.run("token", "root", "--expires", "90d")
    brief = users.run("token", "root", "--expires", "1s")
    server = start(*users.flags)
    wait_until(lambda: send(server, f"Bearer {brief}").status == 403)
    assert send(server, f"Bearer {lasting}").status == 200
    assert "token 1 until 20" in users.run("list")


def test_a_mistake_names_its_cause_and_changes_nothing(users):
    token = users.run("token", "root", "--label", "ci")
    saved = users.path.read_text()
    for arguments, cause in [
        (("token", "nobody"), "no user `nobody`"),
        (("token", "root", "--label", "ci"), "has a token `ci` already"),
        (("token", "root", "--label", "a:b"), "letters"),
        (("token", "root", "--expires", "3m"), "as in 30d"),
        (("revoke", "root", token), "labels are [ci]"),
    ]:
        complaint = users.run(*arguments, fails=True)
        assert cause in complaint
        assert token not in complaint
    assert users.path.read_text() == saved
