"""Only a real `~/.claude/skills` is shown, and only if the operator has not hidden it."""

import pytest

from gca.core.schema.settings import Settings
from gca.sandbox.mission_rules import mission_access
from gca.sandbox.programs import seatbelt
from gca.sandbox.protected import Protected
from gca.vault.layout import Vault


def access_of(gca, **settings):
    vault = Vault(gca.vault)
    return mission_access(vault, vault.store, Settings(**settings), Protected(gca.workspace, (), vault.root))


@pytest.mark.parametrize(
    ("links", "hidden", "shown"),
    [
        ({}, (), "home/.claude/skills"),
        ({"home/.claude": "dotfiles"}, (), "dotfiles/skills"),
        ({}, ("~/.claude",), None),
        ({}, ("~/.claude/skills",), None),
        ({"home/.claude/skills": "home/.ssh"}, (), None),
        ({"home/.claude/skills": "home/.claude"}, (), None),
        ({"home/.claude": "work/claude", "work/claude": "home/.ssh"}, (), None),
        ({"work/.claude": "home/.ssh"}, ("~/.claude",), None),
    ],
)
def test_what_is_shown_inside_hidden_folders(gca, tmp_path, links, hidden, shown):
    for link, target in links.items():
        (tmp_path / link).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / link).symlink_to(tmp_path / target)
    for name in ("home/.ssh/skills", "dotfiles/skills", "home/.claude/skills"):
        (tmp_path / name).mkdir(parents=True, exist_ok=True)
    access = access_of(gca, hidden=hidden)
    assert not any(access.can_read(tmp_path / "home" / name) for name in (".ssh", ".claude", ".claude/key"))
    inside_hidden = [path for path in access.rules if access.can_read(path) and not access.can_read(path.parent)]
    assert inside_hidden == ([tmp_path / shown] if shown else [])
    assert ("file-read-metadata" in seatbelt(access, True)[1]) == bool(shown)
