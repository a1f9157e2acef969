import pytest

from toolqual.endpoint import retry


@pytest.fixture(autouse=True)
def _shorten_backoff(monkeypatch):
    monkeypatch.setattr(retry, "INITIAL_BACKOFF_S", 0.001)
