"""Short hashes that reveal a changed or missing line in the journal."""

import hashlib

import msgspec

from gca.core.schema.records import ChecksRan, HelperEvent, ModelReplied, Record, ToolRan


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()[:16]


def checksum(record: Record) -> str:
    """The hash that is stored beside a reply or a result. Other records have none."""
    return fingerprint(record)[:8] if isinstance(record, ModelReplied | ToolRan | ChecksRan | HelperEvent) else ""
