"""Tells the properties that are part of what a note says from those that only describe the note."""

from collections.abc import Container

from gca.vault.notes import Note

# Obsidian and its plugins keep these.
_ABOUT_THE_NOTE = {"tag", "tags", "alias", "aliases", "cssclass", "cssclasses"} | {
    prefix + name for prefix in ("", "date ", "date_", "date-") for name in ("created", "updated", "modified")
}


def with_own_properties(body: str, note: Note, read_by_gca: Container[str]) -> str:
    """Return the properties that a person has added to `note`, as they were typed, and then `body`."""
    added = [
        source
        for name, source in note.sources.items()
        if note.properties[name] not in ("", []) and name not in _ABOUT_THE_NOTE and name not in read_by_gca
    ]
    return "\n\n".join(filter(None, ("\n".join(added), body)))
