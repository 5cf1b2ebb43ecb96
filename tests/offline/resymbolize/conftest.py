"""Two builds of a Windows program, and surroundings that hold no symbols of their own."""

import os

import pytest

from .orders import Orders


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """The folder that downloads go to. No proxy may carry a request off this machine."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name == "_NT_SYMBOL_PATH":
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "caches"))
    return tmp_path / "caches" / "stackout" / "symbols"


@pytest.fixture(scope="session")
def orders(tmp_path_factory):
    return Orders(tmp_path_factory.mktemp("orders"))


@pytest.fixture(scope="session")
def other(tmp_path_factory):
    return Orders(tmp_path_factory.mktemp("other"), tax=2)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "pdbs").mkdir()
    return tmp_path / "pdbs"


@pytest.fixture
def recording(orders, tmp_path):
    return orders.save(tmp_path / "orders.stackout")


@pytest.fixture
def export(stackout, recording):
    return lambda *flags, **options: stackout(
        "export", recording, "--format", "folded", *flags, **options
    )
