"""The lifecycle of a mission, with no I/O, clock or SDK.

- `schema` defines everything that the journal stores.
- `state` holds what is known about the generation in progress, and `reducer` updates it from each record.
- `policy` reads the state and decides what to do next.

docs/architecture.md shows how they work together, and docs/glossary.md defines the words that they use.
"""
