"""Runs the real program as a node, and servers on loopback for it to call."""

import json
import os
import re
import socket
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from client import new_session, ok, until
from jsonschema import Draft202012Validator
from prometheus_client.openmetrics.parser import text_string_to_metric_families

PROGRAM = os.environ["HOLDBACK_PROGRAM"]
PASSWORD = "the-nodes-own-password"
UNHURRIED = ("--rate", "100000", "--costly-rate", "100000")


class Node:
    def __init__(self, folder):
        self.data, self.log, self.process = folder / "data", folder / "log", None
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith("HOLDBACK_")
        }
        self.environment["HOLDBACK_PASSWORD"] = PASSWORD
        self.environment["HOLDBACK_CONFIG"] = os.devnull

    def command(self, *options):
        return [PROGRAM, "serve", "--json", "--listen", "127.0.0.1:0", "--data", self.data, *options]

    def start(self, *options, rates=UNHURRIED):
        with self.log.open("ab") as log:
            command = self.command("--log", "debug", *rates, *options)
            self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, env=self.environment)
        line = self.process.stdout.readline()
        assert line, self.log.read_text()
        self.url = json.loads(line)["url"]
        self.document = ok(new_session().get(f"{self.url}/openapi.json", timeout=60))
        self.about = ok(self.unsigned("GET", "/v1/node"))
        return self

    def refusal_to_start(self, *options):
        done = subprocess.run(
            self.command(*options),
            capture_output=True,
            text=True,
            env=self.environment,
            timeout=60,
            check=False,
        )
        assert done.returncode > 0 and not done.stdout, done
        return done.stderr

    def unsigned(self, method, target, **options):
        return self.send(new_session(), method, target, **options)

    def send(self, session, method, target, **options):
        """Holds each success against the OpenAPI document, for the routes that made-up requests cannot satisfy."""
        response = session.request(method, self.url + target, timeout=60, **options)
        for path, methods in self.document["paths"].items():
            if response.ok and re.fullmatch(re.sub(r"{\w+}", "[^/]+", path), target.partition("?")[0]):
                described = methods[method.lower()]["responses"][str(response.status_code)].get(
                    "content", {"": {}}
                )
                kind = response.headers.get("content-type", "").partition(";")[0]
                schema = {**described[kind].get("schema", {}), "components": self.document["components"]}
                if kind == "application/json":
                    Draft202012Validator(schema).validate(response.json())
        return response

    def metrics(self):
        families = text_string_to_metric_families(self.unsigned("GET", "/metrics").text)
        return {(it.name, *it.labels.values()): it.value for family in families for it in family.samples}

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log.read_text()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process:
            self.process.kill()
            self.process.wait()

    def descendants(self):
        """The command line of each, by its process id."""
        family, table = {self.process.pid: b""}, processes()
        while young := {
            pid: line for pid, (parent, line) in table.items() if parent in family and pid not in family
        }:
            family |= young
        del family[self.process.pid]
        return family

    def sleeper(self):
        """The id of the `sleep` in a submission that is being graded."""
        return until(
            lambda: [pid for pid, line in self.descendants().items() if line.startswith(b"sleep\0")]
        )[0]

    def files_holding(self, secret):
        def holds(file):
            try:
                return file.is_file() and any(
                    form in file.read_bytes() for form in (secret, secret.hex().encode())
                )
            except FileNotFoundError:
                return False

        files = (Path(folder, name) for folder, _, names in os.walk(self.data.parent) for name in names)
        return [file.relative_to(self.data.parent) for file in files if holds(file)]


def processes():
    """The parent and command line of each that runs, by its id."""
    table = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            state, parent = (folder / "stat").read_text().rsplit(")", 1)[1].split()[:2]
            if state != "Z":
                table[int(folder.name)] = int(parent), (folder / "cmdline").read_bytes()
        except OSError:
            pass
    return table


def wait_for_the_end_of(family):
    until(lambda: not family.keys() & processes().keys(), seconds=20)


@contextmanager
def serving(answer, host="127.0.0.1"):
    """The URL of a server that calls `answer(request, body)` for its status, headers and body."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = answer(self, self.rfile.read(int(self.headers["content-length"] or 0)))
            self.send_response(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        address_family, *_, address = socket.getaddrinfo(host, 0)[0]

    with Server(Server.address, Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://{host}:{server.server_port}"
        finally:
            server.shutdown()
