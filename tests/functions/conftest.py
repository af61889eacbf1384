import pytest

from tests.functions.kit import OwnStudy
from tests.studies import InProcess


@pytest.fixture
def here(monkeypatch):
    return InProcess(monkeypatch)


@pytest.fixture
def own(tmp_path, here):
    """Return a study that runs in this process."""
    return OwnStudy(tmp_path)
