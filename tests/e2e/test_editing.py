"""A list of edits in a whole mission: its schema, the rules for paths, and what a handoff says of it."""

import json

from tests.support.brains import call, fill, finish, plays


def test_edits_across_files_follow_the_rules_and_reach_the_successor(gca, provider):
    for name in ("a.py", "b.py", "kept.py"):
        (gca.workspace / name).write_text("def f():\n    return 1\n")
    edits = [{"path": name, "name": "f", "new": "def f():\n    return 2"} for name in ("a.py", "b.py", "kept.py")]
    provider.brain = plays(
        call("edit_file", edits=edits),
        call("edit_file", edits=json.dumps(edits[:2])),
        call("write_file", path="$TMPDIR/log", content="job 7f3a9c21 began\n" * 3 + "and it went on\n" * 30),
        call("read_file", path="$TMPDIR/log"),
        call("bash", command="rm $TMPDIR/log"),
        fill("one"),
        finish(),
    )
    gca("run", "Work.", "--verify", "grep 2 b.py", "--protect", "kept.py", *provider.flags("anthropic"))

    refused, made = gca.results()[:2]
    assert "Edit 3: kept.py is protected" in refused
    assert made.splitlines() == [f"Edited {name} at lines 1-2 in f (replacing 2 lines)." for name in ("a.py", "b.py")]
    tools = json.dumps(provider.requests("primary")[0].body["tools"])
    assert '"until"' in tools
    assert not any(word in tools for word in ("$ref", "anyOf", '"null"'))
    birth = gca("show", 2, "--transcript").out
    assert "edit_file a.py b.py" in birth
    assert birth.count("job 7f3a9c21 began") == 1
    assert "\tjob" not in birth
