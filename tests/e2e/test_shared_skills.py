"""Skills that other agent programs keep in the workspace and the home folder."""

from pathlib import Path

from tests.support.harness import FINISH, command, needs_bubblewrap


def add_skill(folder, description):
    folder.mkdir(parents=True)
    (folder / "SKILL.md").write_text(f"---\ndescription: {description}\n---\nRun the script.\n")


@needs_bubblewrap
def test_a_skill_in_the_hidden_claude_folder_can_be_used_and_the_rest_stays_hidden(gca):
    claude = Path.home() / ".claude"
    add_skill(skill := claude / "skills" / "ship", "Ships it.")
    (skill / "run.sh").write_text("#!/bin/sh\necho shipped\n")
    (skill / "run.sh").chmod(0o755)
    add_skill(claude / "private", "made-up secret")
    (skill / "link").symlink_to(claude / "private")
    steps = (
        {"read_file": {"path": str(skill / "SKILL.md")}},
        command(f"{skill}/run.sh; ls -A ~/.claude; touch {skill}/new; cat {skill}/link/SKILL.md"),
        {"read_file": {"path": str(skill / "link" / "SKILL.md")}},
        command("mkdir -p .claude/skills; ln -s ~/.claude/private .claude/skills/linked"),
    )

    warnings = gca("run", "Work.", *gca.script(*steps, FINISH), "--sandbox", "required").err

    read, ran, through_link = gca.results()[:3]
    assert "Run the script." in read
    assert "shipped\nskills\n" in ran
    assert "Read-only" in ran
    assert "hidden" in through_link
    assert "is a link to a hidden path" in " ".join(warnings.split())
    transcript = gca("show", "1", "--transcript").out
    assert f"- ship: Ships it. (in {skill}/SKILL.md)" in transcript
    assert "made-up secret" not in transcript + gca.journal().read_text()
    assert "1 from the workspace and the home folder" in gca("doctor").out
