import pytest

from gca.vault.plan import Plan
from gca.vault.plan_parser import parse_tasks


def plan_of(tmp_path, data):
    (path := tmp_path / "Plan.md").write_bytes(data)
    return Plan(path)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        *(("", encoding) for encoding in ("utf-8", "utf-16-le", "utf-16-be", "cp1252")),
        *(("\ufeff", encoding) for encoding in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")),
    ],
)
def test_a_plan_is_written_back_in_its_own_encoding(tmp_path, mark, encoding, line_end):
    plan = plan_of(tmp_path, f"{mark}- [ ] Café{line_end}".encode(encoding))
    assert not plan.save()
    plan.set_box(plan.tasks[0])
    assert plan.save()
    assert plan.path.read_bytes() == f"{mark}- [x] Café{line_end}".encode(encoding)


def test_a_windows_1252_plan_becomes_utf_8_rather_than_lose_a_character(tmp_path):
    plan = plan_of(tmp_path, "- [ ] Café\r\n".encode("cp1252"))
    plan.add(parse_tasks("- [ ] 修复", "tasks"), None)
    plan.save()
    assert plan.path.read_bytes() == "- [ ] Café\r\n- [ ] 修复\r\n".encode()


def test_tasks_are_added_after_the_last_descendant_and_numbered(tmp_path):
    plan = plan_of(tmp_path, b"- [ ] a ^1\n\t- [ ] b ^1\n\t\tcheck: x\n\nProse.\n")
    plan.add(parse_tasks("- [ ] c\n  check: y\n  artifact: z", "tasks"), plan.find("1"))
    plan.assign_ids({"7"})
    plan.save()
    assert plan.path.read_text() == (
        "- [ ] a ^1\n\t- [ ] b ^8\n\t\tcheck: x\n\t- [ ] c ^9\n\t\tartifact: `z`\n\t\tcheck: `y`\n\nProse.\n"
    )
