"""The tarball and the .deb of the binary under test, unpacked outside the checkout, and the way on from there."""

import re
import shlex
import socket
import subprocess
from contextlib import ExitStack

import pytest
from conftest import BINARY, PATIENCE, program
from serving import ANY_PORTS, ROOT, environment, run_with, serving

pytest_plugins = ["receivers"]

UNIT = "usr/lib/systemd/system/grainlog.service"


def output(*command, **options):
    done = subprocess.run([program(command[0]), *command[1:]], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    program("dpkg-shlibdeps")
    folder = tmp_path_factory.mktemp("packages")
    printed = subprocess.run(
        [ROOT / "deploy/package", BINARY, "."], cwd=folder, stdout=subprocess.PIPE, text=True, check=True
    )
    return dict(zip(["tarball", "deb"], printed.stdout.splitlines(), strict=True))


@pytest.fixture
def root(packages, tmp_path):
    output("dpkg-deb", "--extract", packages["deb"], tmp_path / "root")
    return tmp_path / "root"


def run_the_demo(binary):
    ports = [f"--{port}=127.0.0.1:0" for port in ["native", "http", "line"]]
    text = run_with({}, "demo", "--rows", 5000, *ports, binary=binary, cwd=binary.parent).stdout
    assert text.count("The same answer") == 4


def test_the_deb_runs_the_demo(root):
    run_the_demo(root / "usr/bin/grainlog")


def test_the_tarball_runs_the_demo_and_has_what_the_manual_installs(packages, tmp_path):
    output("tar", "--extract", "--file", packages["tarball"], "--directory", tmp_path)
    [folder] = tmp_path.iterdir()
    run_the_demo(folder / "grainlog")
    installed = re.findall(r"^sudo install .*?(\S+) \S+$", (folder / "docs/operations.md").read_text(), re.MULTILINE)
    assert [(folder / name).exists() for name in installed] == [True] * 4


def test_the_deb_and_its_unit_pass_their_linters(packages, root):
    output("lintian", "--fail-on", "error,warning", packages["deb"])
    # systemd looks for the program on the machine itself.
    unit = root / UNIT
    unit.write_text(unit.read_text().replace("ExecStart=", f"ExecStart={root}/usr/bin/"))
    # It only warns of a misspelled key, and of the machine's other units too.
    assert "grainlog" not in output("systemd-analyze", "verify", "--man=no", unit)


class Machine:
    """Runs the manual's commands with the package's files below a folder, and on ports that the system picks."""

    def __init__(self, root, stack, alertmanager):
        self.root, self.stack, self.server = root, stack, None
        self.addresses = {"127.0.0.1:9093": f"127.0.0.1:{alertmanager.port}"}

    def localize(self, text):
        text = re.sub(r"/etc/(grainlog|default)|/var/lib/grainlog", lambda path: f"{self.root}{path[0]}", text)
        for usual, own in self.addresses.items():
            text = text.replace(usual, own)
        return text

    def start_service(self):
        unit = dict(
            line.split("=", 1) for line in (self.root / UNIT).read_text().splitlines() if re.match(r"\w+=", line)
        )
        with open(self.localize(unit["EnvironmentFile"])) as file:
            variables = dict(self.localize(line.strip()).split("=", 1) for line in file if re.match(r"\w+=", line))
        name, *arguments = shlex.split(unit["ExecStart"])
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
            systemd.settimeout(PATIENCE)
            systemd.bind(str(self.root / "notify"))
            variables |= ANY_PORTS | {"NOTIFY_SOCKET": self.root / "notify"}
            self.server = self.stack.enter_context(serving([self.root / "usr/bin" / name, *arguments], variables))
            assert (unit["Type"], systemd.recv(100)) == ("notify", b"READY=1\n")
        self.addresses["127.0.0.1:8123"] = f"127.0.0.1:{self.server.ports['http']}"

    def run(self, commands):
        """Everyone's password is `secret`. The shell's variables last from one call to the next."""
        port = self.server.ports["native"] if self.server else None
        script = f"""
            set -eo pipefail -a
            [ ! -e variables ] || . ./variables
            sudo() {{ "$@"; }}
            apt() {{ [ "$1" = install ] && mkdir etc/grainlog && touch etc/grainlog/users; }}
            systemctl() {{ [ "$*" = "enable --now grainlog" ]; }}
            grainlog() {{
                if [ "$1" = user ]; then usr/bin/grainlog "$@" <<< secret; else usr/bin/grainlog "$@" --port {port}; fi
            }}
            {self.localize(commands)}
            export -p > variables"""
        printed = output("bash", "-c", script, cwd=self.root, env=environment({"GRAINLOG_PASSWORD": "secret"}))
        if "systemctl" in commands:
            self.start_service()
        return printed

    def sql(self, user, text):
        return self.server.request("POST", f"/?user={user}&password=secret", text, {})


def test_the_manual_goes_from_a_package_to_a_first_alert(root, alertmanager):
    program("curl")
    page = (root / "usr/share/doc/grainlog/docs/operations.md").read_text()
    blocks = re.findall(r"```sh\n(.*?)```", page.split("\n## ")[1], re.DOTALL)
    with ExitStack() as stack:
        machine = Machine(root, stack, alertmanager)
        printed = "".join(map(machine.run, blocks))
        assert "card [card] was declined" in printed
        alertmanager.waits_for({"alertname": "errors", "grainlog_owner": "pay", "service": "checkout"})

        assert machine.server.get("/?query=SELECT+1")[0] == 401
        assert "UNKNOWN_DATABASE" in machine.sql("web", "SELECT * FROM pay.logs")[1]
        assert "ACCESS_DENIED" in machine.run(
            'curl -H "Authorization: Bearer $token" 127.0.0.1:8123 -d "SELECT * FROM pay.logs"'
        )
        machine.server.post("/ingest?database=web&user=web&password=secret", "hello")
        assert "toIntervalDay(30)" in machine.sql("web", "SHOW CREATE TABLE web.logs")[1]

        ages = [("DEBUG", 2), ("DEBUG", 4), ("info", 89), ("info", 91)]
        rows = ", ".join(f"(now() - INTERVAL {days} DAY, '{level}', '{days}')" for level, days in ages)
        assert machine.sql("pay", f"INSERT INTO pay.logs (ts, level, service) VALUES {rows}")[0] == 200
        assert machine.sql("ada", "OPTIMIZE TABLE pay.logs")[0] == 200
        assert machine.sql("pay", "SELECT service FROM pay.logs ORDER BY ts")[1] == "89\n2\ncheckout\n"
    assert any((root / "var/lib/grainlog").rglob("*.part"))
