import pytest

from tests.io.databases import execute
from tests.services import mariadb, postgres

SERVERS = [pytest.param(name, marks=pytest.mark.services) for name in ("postgresql", "mariadb")]


@pytest.fixture(scope="session")
def server():
    with postgres() as url:
        yield url


@pytest.fixture(scope="session")
def mariadb_server():
    with mariadb() as url:
        yield url


@pytest.fixture
def postgresql_url(server):
    execute(server, "DROP SCHEMA public CASCADE", "CREATE SCHEMA public")
    return server


@pytest.fixture
def mariadb_url(mariadb_server):
    execute(mariadb_server, "DROP DATABASE crm", "CREATE DATABASE crm", "USE crm")
    return mariadb_server


@pytest.fixture(params=["sqlite", pytest.param("duckdb", marks=pytest.mark.integration), *SERVERS])
def url(request, tmp_path):
    """An empty database of each kind."""
    if request.param in ("sqlite", "duckdb"):
        return f"{request.param}:///{tmp_path}/crm.db"
    return request.getfixturevalue(f"{request.param}_url")
