"""The base class of stored types."""

from typing import Any, dataclass_transform

import msgspec

Json = dict[str, Any]


@dataclass_transform(frozen_default=True, field_specifiers=(msgspec.field,))
class Value(msgspec.Struct, frozen=True, omit_defaults=True):
    """Immutable data that can be written to the journal. A field that equals its default is left out."""
