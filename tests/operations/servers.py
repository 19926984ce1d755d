"""Dagster's real webserver and daemon, on a free port of this machine."""

import json
import os
import signal
import socket
import subprocess
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection

PATIENCE = 240


def eventually(find, every=0.3):
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        with suppress(OSError):
            if found := find():
                return found
        time.sleep(every)
    raise TimeoutError(find)


class Server:
    def __init__(self, port):
        self.port, self.url = port, f"http://127.0.0.1:{port}"

    def ask(self, query):
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)) as connection:
            headers = {"Content-Type": "application/json"}
            connection.request("POST", "/graphql", json.dumps({"query": query}), headers)
            return json.load(connection.getresponse())["data"]

    def successes(self, tag=None):
        """The runs that succeeded, or those of them that have a tag."""
        query = "{ runsOrError { ... on Runs { results { id status tags { key } } } } }"
        runs = self.ask(query)["runsOrError"]["results"]
        assert "FAILURE" not in [run["status"] for run in runs]
        runs = [run for run in runs if run["status"] == "SUCCESS"]
        return [run for run in runs if tag is None or {"key": tag} in run["tags"]]

    def status(self, run):
        found = self.ask(f'{{ runOrError(runId: "{run}") {{ ... on Run {{ status }} }} }}')
        return found["runOrError"]["status"]

    def steps(self, run):
        """The status of each step that began."""
        fields = "... on Run { stepStats { stepKey status } }"
        found = self.ask(f'{{ runOrError(runId: "{run}") {{ {fields} }} }}')["runOrError"]
        return {step["stepKey"]: step["status"] for step in found["stepStats"]}


@contextmanager
def serving(line, folder, on_interrupt=signal.SIG_DFL, log=None):
    with socket.create_server(("127.0.0.1", 0)) as free:
        server = Server(free.getsockname()[1])
    ours = ("DAGSTER_HOME", "AB_PIPELINE_PROJECT")
    environment = {name: value for name, value in os.environ.items() if name not in ours}
    line = [*map(str, line), "--port", str(server.port)]
    with subprocess.Popen(
        line,
        cwd=folder,
        stdout=log,
        env=environment,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, on_interrupt),
    ) as process:
        try:
            eventually(lambda: process.poll() is not None or server.ask("{ version }"))
            yield server
            process.terminate()
            assert process.wait(PATIENCE) == 0
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
