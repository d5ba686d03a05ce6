import pytest

from gca.vault.settings import read_settings


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_settings_as_people_write_them(tmp_path, encoding):
    text = 'Max_Cost = "$12.50"\r\nlifespan = "64K"\r\nmax-time = "1h 30m"\r\nhandoff-at = "80%" # café\r\n'
    (path := tmp_path / "gca.toml").write_bytes(text.encode(encoding))
    settings = read_settings(path)
    assert (settings.max_cost, settings.lifespan, settings.max_time, settings.handoff_at) == (12.5, 64_000, 5_400, 0.8)
