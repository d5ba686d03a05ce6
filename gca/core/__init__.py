"""The lifecycle, with no I/O, clock or SDK.

`fold.apply` folds records into a state, and `decide` names the next step. See docs/architecture.md.
"""
