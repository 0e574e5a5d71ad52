"""No cluster runs here. The manifests are held against their schemas, and the binary is run as they would run it.

A pod is then a process with an address of its own on loopback, and each of its volumes a folder.
"""

import json
import random
import re
import shlex
import subprocess
import tomllib
from contextlib import ExitStack

import kubernetes_validate
import pytest
import yaml
from conftest import BINARY, PATIENCE, wait_until
from serving import ROOT, environment, run_with, serving

pytest_plugins = ["stores", "teams"]

MANIFESTS = {file.stem: list(yaml.safe_load_all(file.read_text())) for file in ROOT.glob("deploy/kubernetes/*.yaml")}
IMAGE = (ROOT / "Containerfile").read_text().replace("\\\n", "").rpartition("\nFROM ")[2]


def instruction(name):
    (text,) = re.findall(f"^{name} (.*)", IMAGE, re.MULTILINE)
    return text


def resource(manifest, *kinds):
    (found,) = [each for each in MANIFESTS[manifest] if each["kind"] in kinds]
    return found


class Pod:
    def __init__(self, manifest, folder, secrets):
        template = resource(manifest, "StatefulSet", "Deployment", "DaemonSet")["spec"]["template"]
        self.labels, self.folder, self.secrets = template["metadata"]["labels"], folder, secrets
        self.ip = "127." + ".".join(str(random.randrange(1, 255)) for _ in range(3))
        (self.container,) = template["spec"]["containers"]
        self.mounts = {mount["name"]: mount["mountPath"] for mount in self.container["volumeMounts"]}
        for path in self.mounts.values():
            self.path(path).mkdir(parents=True)
        for volume in template["spec"]["volumes"]:
            for key, text in secrets[volume["secret"]["secretName"]].items() if "secret" in volume else []:
                (self.path(self.mounts[volume["name"]]) / key).write_text(text)

    def path(self, inside):
        return self.folder / inside.lstrip("/")

    def localize(self, text):
        """A path that is on no volume stays, and fails as it would in the pod."""
        return (
            str(self.path(text)) if text.startswith(tuple(self.mounts.values())) else text.replace("0.0.0.0", self.ip)
        )

    def variables(self):
        variables = dict(word.split("=") for word in shlex.split(instruction("ENV")))
        variables |= {"GRAINLOG_PORT": "tcp://10.0.0.1:8123", "GRAINLOG_SERVICE_HOST": "10.0.0.1"}
        # Its root is read-only.
        variables["TMPDIR"] = "/nowhere"
        for source in self.container.get("envFrom", []):
            variables |= self.secrets[source["secretRef"]["name"]]
        for entry in self.container["env"]:
            match entry:
                case {"value": str(value)}:
                    value = re.sub(r"\$\((\w+)\)", lambda name: variables[name[1]], value)
                case {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}}:
                    value = self.secrets[name][key]
                case _:
                    value = {"status.podIP": self.ip}[entry["valueFrom"]["fieldRef"]["fieldPath"]]
            variables[entry["name"]] = value
        return {name: self.localize(value) for name, value in variables.items()}

    def command(self, **hosts):
        assert json.loads(instruction("ENTRYPOINT")) == ["grainlog"]
        return [BINARY, *(hosts.get(word, self.localize(word)) for word in self.container["args"])]


@pytest.fixture
def secrets(users):
    """As docs/kubernetes.md makes them."""
    users.set("shipper", "ingest", "--no-password")
    token = users.run("token", "shipper")
    return {"grainlog-users": {"users": users.path.read_text()}, "grainlog-shipper": {"token": token}}


def sql(server, text):
    return server.post("/?user=root&password=secret", text)


def start(stack, manifest, folder, secrets):
    pod, service = Pod(manifest, folder, secrets), resource(manifest, "Service")["spec"]
    server = stack.enter_context(serving(pod.command(), pod.variables()))
    assert server.ports == {port["name"]: port["containerPort"] for port in pod.container["ports"]}
    assert set(server.hosts.values()) == {pod.ip}
    assert service["selector"].items() <= pod.labels.items()
    assert all(server.ports[port["targetPort"]] == port["port"] for port in service["ports"])
    for probe in ["startupProbe", "livenessProbe", "readinessProbe"]:
        request = pod.container[probe]["httpGet"]
        assert request["port"] == "http"
        wait_until(lambda path=request["path"]: server.get(path)[0] == 200)
    assert server.get("/?query=SELECT+1")[0] == 401
    return server


def follow_a_pod(manifest, sent_to, read_from, folder, secrets):
    pod = Pod("pod-logs", folder, secrets)
    assert not resource(manifest, "Service")["spec"]["selector"].items() <= pod.labels.items()
    command = pod.command(**{resource(manifest, "Service")["metadata"]["name"]: sent_to.hosts["native"]})
    file = pod.path("/var/log/pods/shop_cart-7d9f_0b1e2c3d-1111-2222-3333-444455556666/app/0.log")
    file.parent.mkdir(parents=True)
    expected, to_its_log = "", {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    # The second run is the pod after a restart, which must double nothing.
    for word in ["first", "second"]:
        with subprocess.Popen(command, env=environment(pod.variables()), **to_its_log) as follower:
            try:
                with file.open("a") as log:
                    log.write(f"2026-03-01T09:00:00.000000000Z stdout F {word}\n")
                expected += f"shop\tcart-7d9f\t{word}\n"
                wait_until(lambda: follower.poll() is not None or sql(read_from, "EXISTS logs") == "1\n")
                count = f"SELECT count() FROM logs WHERE _row LIKE '%{word}%'"
                wait_until(lambda count=count: follower.poll() is not None or sql(read_from, count) != "0\n")
            finally:
                follower.terminate()
            print(follower.communicate(timeout=PATIENCE)[0])
        assert follower.returncode == 0
    assert sql(read_from, "SELECT `k8s.namespace.name`, `k8s.pod.name`, message FROM logs ORDER BY message") == expected


@pytest.mark.parametrize("manifest", sorted(MANIFESTS))
def test_a_manifest_fits_the_schemas_and_names_this_release(manifest):
    for each in MANIFESTS[manifest]:
        kubernetes_validate.validate(each, "1.33", strict=True)
    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
    assert re.findall(r'"image": "(.*?)"', json.dumps(MANIFESTS[manifest])) == [f"grainlog:{version}"]


def test_the_image_alone_refuses_to_serve_without_users(tmp_path):
    variables = dict(word.split("=") for word in shlex.split(instruction("ENV"))) | {"GRAINLOG_DATA": tmp_path}
    assert "no password protects it" in run_with(variables, *json.loads(instruction("CMD")), status=1).stderr


def test_one_node_takes_the_logs_of_pods(tmp_path, secrets):
    with ExitStack() as stack:
        server = start(stack, "one-node", tmp_path / "server", secrets)
        follow_a_pod("one-node", server, server, tmp_path / "follower", secrets)
    assert (tmp_path / "server/var/lib/grainlog/catalog").exists()


def test_a_cluster_takes_the_logs_of_pods(tmp_path, secrets, s3, url):
    secrets["grainlog-store"] = {"GRAINLOG_STORE": url} | (s3.environment if s3 else {})
    replicas = resource("cluster", "Deployment")["spec"]["replicas"]
    with ExitStack() as stack:
        servers = [start(stack, "cluster", tmp_path / f"node{number}", secrets) for number in range(replicas)]
        wait_until(lambda: sql(servers[0], "SELECT count(), sum(is_writer) FROM system.nodes") == f"{replicas}\t1\n")
        follow_a_pod("cluster", servers[1], servers[2], tmp_path / "follower", secrets)
