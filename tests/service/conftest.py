import os
import re
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.service.servers import Server, missing


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    return tmp_path_factory.mktemp("service")


@pytest.fixture(scope="session")
def server(data):
    """One server for all tests that leave it running; each has a bandit of its own."""
    with Server("--data", data, "--snapshot-seconds", 0.5) as running:
        yield running
        assert "Traceback" not in running.log()


@pytest.fixture(scope="session")
def keyed(tmp_path_factory):
    with Server("--data", tmp_path_factory.mktemp("keyed"), key="s3cret") as running:
        yield running


@pytest.fixture
def bandit(server, request):
    made = server.bandit(re.sub(r"\W", "-", request.node.name)[:64], policy="linucb")
    yield made
    made.send("DELETE")


class Postgres:
    """A throwaway cluster, which tests may stop and start."""

    def __init__(self, programs, folder):
        # PostgreSQL refuses to run as root.
        self.programs, self.folder, self.user = programs, folder, "postgres" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(folder, self.user)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"postgresql://armwise@127.0.0.1:{self.port}/postgres"
        self.run("initdb", "--username=armwise", "--auth=trust", "--encoding=UTF8", "--no-sync")

    def run(self, program, *arguments):
        command = [self.programs / program, "-D", f"{self.folder}/data", *arguments]
        subprocess.run(command, check=True, user=self.user, cwd=self.folder, stdout=subprocess.DEVNULL)

    def start(self):
        self.run("pg_ctl", "start", "-l", "log", "-o", f"-h 127.0.0.1 -p {self.port} -k {self.folder}")

    def crash(self):
        self.run("pg_ctl", "stop", "--mode=immediate")


@pytest.fixture(scope="module")
def postgres():
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if found is None:
        missing("PostgreSQL")
    with tempfile.TemporaryDirectory() as folder:
        cluster = Postgres(Path(found).parent, folder)
        cluster.start()
        yield cluster
        cluster.crash()
