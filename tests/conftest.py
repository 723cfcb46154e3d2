import gc
import os
import shutil
import sqlite3
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from sqlalchemy import Engine, event
from support.postgres import Postgres, find_programs
from support.studies import SETTINGS
lazy from playwright.sync_api import sync_playwright

from qcmonitor import Study
from qcmonitor.store.database import Database

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

MEMORY = Path("/dev/shm")


def pytest_configure():
    """The workers and the commands that tests start inherit these."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or else each command compiles the package anew
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # there is already a worker for each core


def pytest_collection_finish():
    """Spares the garbage collector from searching the libraries again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@event.listens_for(Engine, "connect")
def never_wait_for_the_disk(connection, _):
    """Only a power cut could show the difference."""
    if isinstance(connection, sqlite3.Connection):
        connection.execute("PRAGMA synchronous=OFF")


@pytest.fixture(scope="session")
def postgres():
    if find_programs() is None:
        assert not os.environ.get("CI"), "CI must install PostgreSQL"
        pytest.skip("PostgreSQL's server programs are not installed")
    # The server writes thousands of files, which can take a disk many seconds to delete.
    roomy = MEMORY.is_dir() and shutil.disk_usage(MEMORY).free > 2**30
    server = Postgres(MEMORY if roomy else None)
    yield server
    server.remove()


@pytest.fixture(scope="module")
def browser():
    """The headless shell does the same work as the whole browser in far less time."""
    if not (chromium := shutil.which("chromium-headless-shell") or shutil.which("chromium")):
        assert not os.environ.get("CI"), "CI must install Chromium"
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    """Copying it is quicker than creating each study's tables."""
    path = tmp_path_factory.mktemp("empty") / "study.db"
    Database(path).close()
    return path


@pytest.fixture(scope="session")
def empty_postgres_database(postgres):
    url = postgres.new_database()
    Database(url).close()
    return url


@pytest.fixture
def new_postgres_database(postgres, empty_postgres_database):
    """Makes databases that have a study's tables, and drops them after the test."""
    made = []

    def make():
        made.append(postgres.new_database(like=empty_postgres_database))
        return made[-1]

    yield make
    for url in made:
        postgres.drop_database(url)


@pytest.fixture
def new_study(tmp_path_factory, empty_database):
    """Makes a study on SQLite, or on the database whose URL is given."""
    made = []

    def make(settings=SETTINGS, *, database=None, **options):
        folder = tmp_path_factory.mktemp("study")
        first_line = f'database = "{database}"\n' if database else ""
        (folder / "study.toml").write_text(first_line + settings, encoding="utf-8")
        if not database:
            shutil.copy(empty_database, folder)
        made.append(Study(folder, **{"actor": "lead"} | options))
        return made[-1]

    yield make
    for study in made:
        study.close()


@pytest.fixture(params=["sqlite", "postgresql"])
def new_study_on_each(request, new_study):
    """Like `new_study`, and runs the test once on each database."""
    if request.param == "sqlite":
        return new_study
    new_database = request.getfixturevalue("new_postgres_database")
    return lambda *args, **options: new_study(*args, database=new_database(), **options)
