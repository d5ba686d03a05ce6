"""Properties, settings and edits in the forms that people give them."""

import pytest
import tomlkit

from gca.core.schema.memory import Fact
from gca.errors import BadInput
from gca.vault.layout import Vault
from gca.vault.memory import Memory
from gca.vault.objective import parse_objective
from gca.vault.settings import read_settings, save_flags


@pytest.mark.parametrize(
    "properties",
    [
        "protein: BRCA1",
        "protocol: HTTP\nproduct: shop\nversion: 2",
        "teams:\n  - north:\n    - lead: Ada\n    - size: 3",
        "people:\n- name: Ada\n  role: lead\n- name: Bo",
        "defaults: &shared\n  size: 3\ncopy: *shared",
        "matrix:\n  - - 1\n    - 2",
        "place: { city: Oslo,\n  floor: 3 }",
        "hint: [file] [line]\nsee: [[One]], [[Two]]",
    ],
)
def test_a_property_that_gca_does_not_use_changes_nothing(tmp_path, properties):
    objective = parse_objective(f"---\n{properties}\nverify: ! grep TBD f\n---\nWork.", tmp_path)
    assert (objective.text, objective.verify, objective.protect) == ("Work.", ("! grep TBD f",), ())


@pytest.mark.parametrize(
    ("properties", "body", "value"),
    [
        ("host: db.test\nPort: 0743", "", "host: db.test\nPort: 0743"),
        ("branch: two\ntags: [a]\npromoted: true\nupdated: 2031-01-02", "Ship it.", "branch: two\n\nShip it."),
        ("owners:\n  - name: Ada\n    role: lead\nempty:\nsee: [[Plan]]", "", None),
        ("kind: server\nbasis: Observed", "Text.", "kind: server\n\nText."),
    ],
)
def test_a_memory_notes_own_properties_are_part_of_its_fact(tmp_path, properties, body, value):
    vault, value = Vault(tmp_path), value or properties.replace("\nempty:", "")
    vault.memory.mkdir(parents=True)
    (note := vault.memory / "Staging.md").write_bytes(f"---\n{properties}\n---\n{body}".replace("\n", "\r\n").encode())
    memory = Memory(vault, pytest.fail)
    assert [(fact.name, fact.value) for fact in memory.facts()] == [("Staging", value)]
    memory.set_properties({"Staging": {"doubt": "Old."}})
    assert memory.remember(Fact("Staging", value)) == []
    assert properties.split("\n")[0] in note.read_text()


@pytest.mark.parametrize(
    "text", ["echo a\necho b", "a\tb", "say 9\u202fAM\xa0now", "👩\u200d💻", "printf '\x1b[1m'", "2031"]
)
def test_a_setting_takes_any_text_that_toml_does(tmp_path, text):
    (path := tmp_path / "gca.toml").write_text(tomlkit.dumps({"notify": text, "hidden": [text]}))
    assert (read_settings(path).notify, read_settings(path).hidden) == (text, (text,))
    path.unlink()
    save_flags(path, {"notify": text})
    assert read_settings(path).notify == text


def test_a_setting_cannot_hold_a_nul(tmp_path):
    (path := tmp_path / "gca.toml").write_text('notify = "a\\u0000"')
    with pytest.raises(BadInput, match=r"line 1.*NUL"):
        read_settings(path)


@pytest.mark.parametrize(
    ("name", "copy"),
    [
        ("vault/Dashboard.md", "Dashboard (edited).md"),
        ("vault/Runtime/Current_State.md", "Current_State (edited).md"),
        ("vault/System/Rules.md", "Rules (edited).md"),
        ("vault/Runtime/Working_Scratch.md", "Working_Scratch.md.txt"),
        ("work/README.md", "README.md.txt"),
    ],
)
def test_only_the_operators_notes_are_set_aside_as_notes(tmp_path, name, copy):
    (path := tmp_path / name).parent.mkdir(parents=True)
    path.write_text("Mine.")
    kept = Vault(tmp_path / "vault").set_aside(path)
    assert (kept.name, kept.read_text()) == (copy, "Mine.")
