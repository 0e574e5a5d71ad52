"""What alerts are sent to: a webhook of the test's own, and Debian's Alertmanager."""

import json
import re
import subprocess
import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from conftest import PATIENCE, program, wait_until


class Webhook(ThreadingHTTPServer):
    """`answer` gives the status for a body. The bodies that it has taken are in `bodies`."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), WebhookRequest)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}/hook"
        self.answer = lambda body: 200
        self.bodies, self.requests = [], []
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def handle_error(self, request, address):
        """A server that is killed leaves a broken connection."""

    def heard(self, name=None):
        """The status and the labels of each alert, in order. With a name, only that alert's, and without that label."""
        alerts = [(alert["status"], dict(alert["labels"])) for body in list(self.bodies) for alert in body["alerts"]]
        return [(status, labels) for status, labels in alerts if name is None or labels.pop("alertname") == name]

    def waits_for(self, name, *expected):
        wait_until(lambda: len(self.heard(name)) >= len(expected))
        assert self.heard(name) == list(expected)


class WebhookRequest(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.answer(body)
        if status == 200:
            self.server.bodies.append(body)
        self.server.requests.append(self)
        self.send_response(status)
        self.end_headers()

    def log_message(self, *arguments):
        pass


class Alertmanager:
    """It passes each alert on to `webhook`, grouped as Grainlog groups its own."""

    def __init__(self, folder, webhook):
        self.folder, self.webhook, self.port = folder, webhook, 0
        route = {"receiver": "grainlog", "group_by": ["alertname", "grainlog_owner"]}
        route |= {"group_wait": "0s", "group_interval": "1s"}
        receivers = [{"name": "grainlog", "webhook_configs": [{"url": webhook.url}]}]
        (folder / "config.yml").write_text(json.dumps({"route": route, "receivers": receivers}))
        self.start()
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self):
        """On the port of an earlier run."""
        flags = [f"--config.file={self.folder}/config.yml", f"--storage.path={self.folder}"]
        flags += [f"--web.listen-address=127.0.0.1:{self.port}", "--cluster.listen-address="]
        log = self.folder / "log"
        with log.open("w") as file:
            self.process = subprocess.Popen([program("prometheus-alertmanager"), *flags], stderr=file)
        listening = re.compile(r"Listening on.*address=127\.0\.0\.1:(\d+)\s")
        wait_until(lambda: listening.search(log.read_text()) or self.process.poll() is not None)
        assert self.process.poll() is None, log.read_text()
        self.port = int(listening.search(log.read_text())[1])

    def stop(self):
        self.process.kill()
        self.process.wait()

    def alerts(self):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        connection.request("GET", "/api/v2/alerts")
        with connection.getresponse() as reply:
            return json.load(reply)

    def waits_for(self, *labels):
        """Until just these are active."""

        def ordered(sets):
            return sorted(sorted(each.items()) for each in sets)

        wait_until(lambda: ordered(alert["labels"] for alert in self.alerts()) == ordered(labels))


@pytest.fixture
def new_webhook():
    webhooks = []
    yield lambda tls=None: webhooks.append(Webhook(tls)) or webhooks[-1]
    for webhook in webhooks:
        webhook.shutdown()
        webhook.server_close()


@pytest.fixture
def webhook(new_webhook):
    return new_webhook()


@pytest.fixture
def alertmanager(tmp_path_factory, new_webhook):
    alertmanager = Alertmanager(tmp_path_factory.mktemp("alertmanager"), new_webhook())
    yield alertmanager
    alertmanager.stop()
