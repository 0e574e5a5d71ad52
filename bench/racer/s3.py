"""SeaweedFS as an S3 server on loopback, and a relay before it that counts requests, and can slow or fail them."""

import asyncio
import json
import random
import re
import secrets
import shutil
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from .engine import RaceError

HOST = "127.0.0.1"
BUCKET = "logs"
START_SECONDS = 90


@dataclass(frozen=True)
class Request:
    method: str
    target: str
    sent_bytes: int
    fetched_bytes: int


@dataclass
class Relay:
    upstream_port: int
    delay: float = 0
    """Seconds for each request."""
    throttled: float = 0
    """The share of requests that are answered with 503."""
    unanswered: float = 0
    """The share that are carried out, and lose their reply."""
    drops_conditions: bool = False
    requests: list[Request] = field(default_factory=list)
    port: int = 0
    _rng: random.Random = field(default_factory=lambda: random.Random(1))

    async def converse(self, client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        server, to_server = await asyncio.open_connection(HOST, self.upstream_port)
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                head, body = await read_message(client)
                await asyncio.sleep(self.delay)
                if self._rng.random() < self.throttled:
                    to_client.write(b"HTTP/1.1 503 Slow Down\r\nContent-Length: 0\r\n\r\n")
                    continue
                to_server.writelines([head, body])
                reply, content = await read_message(server)
                method, target, _ = head.decode().split(maxsplit=2)
                self.requests.append(Request(method, target, len(body), len(content)))
                if self._rng.random() < self.unanswered:
                    break
                if self.drops_conditions and reply.startswith(b"HTTP/1.1 412"):
                    reply, content = b'HTTP/1.1 200 OK\r\nETag: "0"\r\nContent-Length: 0\r\n\r\n', b""
                to_client.writelines([reply, content])
                await to_client.drain()
        to_client.close()
        to_server.close()


async def read_message(stream: asyncio.StreamReader) -> tuple[bytes, bytes]:
    """The head and the body of a request or a reply, as they were sent."""
    head = await stream.readuntil(b"\r\n\r\n")
    if length := re.search(rb"\ncontent-length: (\d+)", head.lower()):
        return head, await stream.readexactly(int(length[1]))
    body, size = b"", b"\ntransfer-encoding: chunked" in head.lower()
    while size:
        line = await stream.readline()
        body += line + await stream.readexactly(int(line, 16) + 2)
        size = int(line, 16) > 0
    return head, body


@dataclass(frozen=True)
class S3:
    relay: Relay
    environment: dict[str, str]
    """The variables that lead a client to the relay, with its keys."""


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def run_s3(folder: Path) -> Iterator[S3]:
    """Has the one bucket `BUCKET`."""
    if not (weed := shutil.which("weed")):
        raise RaceError("SeaweedFS's `weed` is not on PATH. conda-forge has it, as `seaweedfs`")
    key, secret, users = "grainlog", secrets.token_hex(16), folder / "users.json"
    user = {"name": key, "credentials": [{"accessKey": key, "secretKey": secret}], "actions": ["Admin"]}
    users.write_text(json.dumps({"identities": [user]}))
    services = [
        f"{service}.{port}" for service in ("s3", "filer", "volume", "master") for port in ("port", "port.grpc")
    ]
    ports = dict(zip(services, free_ports(len(services)), strict=True))
    flags = {
        "ip": HOST,
        "ip.bind": HOST,
        "dir": folder,
        "s3": "true",
        "s3.config": users,
        "s3.port.iceberg": 0,
        **ports,
    }
    flags |= {"master.telemetry": "false", "master.volumeSizeLimitMB": 1024, "volume.max": 100}
    command = [weed, "server", *(f"-{name}={value}" for name, value in flags.items())]
    with ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("w"))
        process = stack.enter_context(subprocess.Popen(command, cwd=folder, stdout=log, stderr=log))
        stack.callback(process.kill)
        make_bucket(f"http://{HOST}:{ports['s3.port']}/{BUCKET}", f"{key}:{secret}", folder / "log")
        relay = stack.enter_context(run_relay(ports["s3.port"]))
        place = {"AWS_ENDPOINT_URL": f"http://{HOST}:{relay.port}", "AWS_ALLOW_HTTP": "true", "AWS_REGION": "us-east-1"}
        keys = {"AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": secret, "AWS_EC2_METADATA_DISABLED": "true"}
        yield S3(relay, place | keys)


def make_bucket(url: str, login: str, log: Path) -> None:
    """Returns once it takes an object, which is some time after the server answers."""
    signed = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", login, "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
    put = ["curl", "--silent", "--fail", "--max-time", "20", "--noproxy", "*", "-X", "PUT", *signed]
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        subprocess.run([*put, url], stdout=subprocess.DEVNULL)
        if subprocess.run([*put, "--data", "yes", f"{url}/started"], stdout=subprocess.DEVNULL).returncode == 0:
            return
        time.sleep(0.2)
    raise RaceError(f"SeaweedFS did not start:\n{log.read_text()[-2000:]}")


@contextmanager
def run_relay(upstream_port: int) -> Iterator[Relay]:
    relay, loop = Relay(upstream_port), asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(relay.converse, HOST, 0, backlog=1024, limit=1 << 24))
    relay.port = server.sockets[0].getsockname()[1]
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield relay
    finally:
        loop.call_soon_threadsafe(server.close)
