import gca


def test_every_public_name_loads():
    assert all(getattr(gca, name) for name in gca.__all__)
