"""The real server, for all tests. Each test is an agent of its own."""

import os
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from uuid import uuid4

import pytest

from fermata import Fermata

ADMIN = "an-admin-token-for-the-sdk-tests-only"


class Server:
    def __init__(self, folder):
        self.folder, self.url = folder, "http://127.0.0.1:0"
        self.binary = os.environ.get("FERMATA_BIN") or folder / "fermata"
        if not os.environ.get("FERMATA_BIN"):
            subprocess.run(
                ["go", "build", "-o", self.binary, "./cmd/fermata"], cwd=Path(__file__).parents[3], check=True
            )
        self.start()

    def start(self):
        command = [self.binary, "serve", "--quiet", "--listen", self.url.removeprefix("http://")]
        environment = {"HOME": str(self.folder), "FERMATA_ADMIN_TOKEN": ADMIN}
        self.process = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)
        self.url = re.search(r"http://[\d.:]+", self.process.stdout.readline())[0]

    def crash(self):
        self.process.kill()
        self.process.communicate()


class Person:
    def __init__(self, url, agent):
        self.send, self.agent = Fermata(url, ADMIN).send, agent

    def requests(self, state=""):
        return self.send("GET", f"/v1/requests?agent={self.agent}" + (state and f"&state={state}"))["items"]

    def held(self, count=1):
        for _ in range(3000):
            if len(requests := self.requests("pending")) >= count:
                return requests
            time.sleep(0.02)
        raise AssertionError("nothing was held")

    def decide(self, decision="approve", request=None, **more):
        body = {"decision": decision, "revision": 1, **more}
        return self.send("POST", f"/v1/requests/{(request or self.held()[0])['id']}/decision", body)

    def will(self, *args, **more):
        """Decide the next request that is held."""
        ThreadPoolExecutor().submit(self.decide, *args, **more)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("gate"))
    yield server
    server.crash()


@pytest.fixture
def person(server, monkeypatch):
    person = Person(server.url, f"agent-{uuid4().hex[:8]}")
    agent = person.send("POST", "/v1/principals", {"name": person.agent, "role": "agent"})
    monkeypatch.setenv("FERMATA_URL", server.url)
    monkeypatch.setenv("FERMATA_TOKEN", agent["token"])
    return person


@pytest.fixture
def gate(person):
    return Fermata()
