import pytest
import yaml

from gca.vault import skill_folders
from gca.vault.layout import Vault
from gca.vault.skill_folders import shared_folders
from gca.vault.skills import Draft, Skills


@pytest.fixture
def skills(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))

    def skills(files, warn=pytest.fail):
        for name, properties in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"---\n{properties}\n---\nSteps.\n")
        shared = shared_folders(tmp_path / "work", lambda path: "hidden" not in path.resolve().parts, warn)
        return Skills(Vault(tmp_path / "vault"), shared, warn)

    return skills


def test_every_folder_is_read_and_the_nearest_skill_of_a_name_counts(skills, tmp_path):
    found = skills(
        {
            "vault/Knowledge/Skills/a/SKILL.md": "description: vault",
            "vault/Knowledge/Skills/group/a/SKILL.md": "description: grouped",
            "work/.agents/skills/a/SKILL.md": "description: replaced",
            "work/.agents/skills/manual/SKILL.md": "disable-model-invocation: true",
            "work/.claude/skills/b/skill.md": "description: claude\nargument-hint: [file] [line]",
            "work/.claude/skills/b/examples/c/SKILL.md": "description: part of b",
            "work/.claude/skills/.old/SKILL.md": "description: hidden by its name",
            "home/.agents/skills/manual/SKILL.md": "description: replaced",
            "home/.claude/skills/b/SKILL.md": "description: replaced",
            "home/.claude/skills/c/SKILL.md": "description: home\ndisable-model-invocation: false",
        }
    )
    assert [(skill.name, skill.description, skill.path) for skill in found.list_all()] == [
        ("a", "vault", ""),
        ("group/a", "grouped", ""),
        ("b", "claude", ".claude/skills/b/skill.md"),
        ("c", "home", f"{tmp_path}/home/.claude/skills/c/SKILL.md"),
    ]


def test_links_are_followed_except_into_hidden_paths(skills, tmp_path):
    warnings = []
    found = skills({"kept/SKILL.md": "description: kept", "hidden/SKILL.md": "description: secret"}, warnings.append)
    (root := tmp_path / "work/.agents/skills").joinpath("file").mkdir(parents=True)
    links = {"good": "kept", "folder": "hidden", "file/SKILL.md": "hidden/SKILL.md", "loop": root, "broken": "none"}
    for link, target in links.items():
        (root / link).symlink_to(tmp_path / target)
    for _ in range(2):
        assert [(skill.name, skill.path) for skill in found.list_all()] == [("good", f"{tmp_path}/kept/SKILL.md")]
    assert ["link to a hidden path" in warning for warning in warnings] == [True, True]


def test_the_search_is_bounded(skills, monkeypatch):
    monkeypatch.setattr(skill_folders, "MAX_FOLDERS", 3)
    warnings = []
    found = skills({f"work/.agents/skills/{name}/SKILL.md": "description: x" for name in "abc"}, warnings.append)
    assert [skill.name for skill in found.list_all()] == ["a", "b"]
    assert "over 3 folders" in warnings[0]


@pytest.mark.parametrize("description", ["Splits at --- lines.", "-------", "a \\--- b"])
def test_a_saved_description_survives_a_reader_that_splits_at_any_three_dashes(skills, description):
    found = skills({})
    text = (found.save(Draft("a", description, "Steps.", "true", {})) / "SKILL.md").read_text()
    assert yaml.safe_load(text.split("---")[1])["description"] == found.list_all()[0].description == description
