import pytest

from tests.sync.laptops import UNSET, Laptop


@pytest.fixture
def laptop(tmp_path, monkeypatch, lake, sediment):
    """Its user, ada, has opted the shop in."""
    laptop = Laptop(tmp_path / "ada")
    for name in UNSET:
        monkeypatch.delenv(name, raising=False)
    for name, value in laptop.env.items():
        monkeypatch.setenv(name, value)
    assert sediment("sync", "add", laptop.shop.path, "--as", "ada").code == 0
    return laptop
