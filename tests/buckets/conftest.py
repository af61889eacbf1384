import uuid

import pytest

from tests.object_store import object_store


@pytest.fixture(scope="package")
def server():
    with object_store() as running:
        yield running


@pytest.fixture
def home(server, tmp_path, monkeypatch):
    """Become the driver, and return an empty folder in the shared bucket."""
    for name, value in server.keys_of("driver").items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("GOODHART_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return f"s3://shared/{uuid.uuid4().hex}"
