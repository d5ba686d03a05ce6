"""The stored format: every type that is written to the journal.

A later gca must open what an earlier one wrote, so three rules hold in this package:

- A new field has a default, and a default never changes, because most fields are not written when they equal it.
- A stored name never changes. `field(name=...)` keeps the stored name of a field that Python knows by another.
- Prompt templates read these values by attribute, and users keep their own templates. A field that a template can
  read therefore keeps its attribute name too.
"""
