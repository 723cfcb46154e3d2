"""A real PostgreSQL server on loopback, in a temporary folder."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

# Nothing here needs to survive a power cut.
_NO_SYNC = "-c fsync=off -c full_page_writes=off"


def find_programs():
    """The folder with the server's programs, or None."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    found = debian[-1] if debian else shutil.which("initdb")
    return Path(found).resolve().parent if found else None


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _name(url):
    return url.rpartition("/")[2]


class Postgres:
    def __init__(self, parent=None):
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="qcmonitor-postgres-", dir=parent)), free_port()
        self._user = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run("initdb", "-D", "data", "-U", "qc", "-A", "trust", "-E", "UTF8", "--no-sync")
        self.start()

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k {self.folder} {_NO_SYNC}"
        self._run("pg_ctl", "-D", "data", "-l", "log", "-o", options, "-w", "start")

    @property
    def pid(self):
        return int((self.folder / "data" / "postmaster.pid").read_text().split()[0])

    def stop(self):
        self._run("pg_ctl", "-D", "data", "-m", "immediate", "-w", "stop")

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder)

    def new_database(self, like="template1"):
        """Returns its URL. It starts as a copy of the database whose name or URL is `like`."""
        name = f"study_{uuid.uuid4().hex}"
        self._execute(f"CREATE DATABASE {name} TEMPLATE {_name(like)}")
        return f"postgresql+psycopg://qc@127.0.0.1:{self.port}/{name}"

    def drop_database(self, url):
        self._execute(f"DROP DATABASE {_name(url)} WITH (FORCE)")

    def _execute(self, statement):
        import psycopg

        with psycopg.connect(f"postgresql://qc@127.0.0.1:{self.port}/postgres", autocommit=True) as admin:
            admin.execute(statement)

    def _run(self, program, *words):
        command = [find_programs() / program, *words]
        subprocess.run(command, cwd=self.folder, user=self._user, check=True, stdout=subprocess.DEVNULL)
