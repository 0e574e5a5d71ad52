"""What a page on another origin can make a real browser do to a server on the same machine."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

ATTEMPTS = """async ([http, line]) => {
    const post = (url, body) => fetch(url, {method: "POST", mode: "no-cors", body}).catch(() => {});
    await post(http, "CREATE DATABASE planted");
    await post(`${http}/write`, "planted n=1i\\n");
    await post(line, "planted n=1i\\n");
    await new Promise(done => Object.assign(new Image(), {onerror: done, src: `${http}/?query=SELECT+'planted'`}));
}"""


class BlankPage(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Referrer-Policy", "no-referrer")
        self.end_headers()


@pytest.fixture
def elsewhere():
    with ThreadingHTTPServer(("127.0.0.1", 0), BlankPage) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{site.server_port}/"
        site.shutdown()


def test_a_page_on_another_port_runs_and_stores_nothing(browser, server, elsewhere):
    with browser.new_page() as page:
        page.goto(elsewhere)
        page.evaluate(ATTEMPTS, [f"http://127.0.0.1:{port}" for port in (server.http, server.line)])
    metrics = server.request("GET", "/metrics").decode().splitlines()
    assert 'grainlog_connections_total{port="line"} 0' not in metrics, "the browser did try"
    assert "grainlog_queries_total 0" in metrics
    assert server.post("SHOW TABLES") == b""
