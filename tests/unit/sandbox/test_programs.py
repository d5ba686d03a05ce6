from gca.sandbox.access import Access
from gca.sandbox.programs import seatbelt
from gca.sandbox.protected import Protected


def test_the_seatbelt_profile_puts_deeper_rules_later(tmp_path):
    workspace, vault = tmp_path / 'a "b"', tmp_path / 'a "b"' / "vault"
    access = Access(workspace, vault, tmp_path / "temp", Protected(workspace, (), vault))
    access.set_rule("write", vault / "scratch", workspace)
    access.set_rule("read", vault)
    profile = seatbelt(access, network=False)[1]
    order = ["(deny file-write*)", '\\"b\\""))', "(deny file-write* (subpath", 'scratch"))']
    assert sorted(order, key=profile.index) == order
    assert "(deny network*)" in profile
