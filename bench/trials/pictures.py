"""Saves the images of a request as files, which a player opens with an image viewer."""

import base64
import functools
import hashlib
import io
import math
import re
import tempfile
from pathlib import Path

from PIL import Image

PATCH_PIXELS = 28
_LINE = re.compile(r"^\[An image of (\d+)x(\d+) pixels is here\. Open it with your image viewer: .*\]$", re.MULTILINE)


def save(data_url: str) -> str:
    """Return the line that stands for the image. The same image always gives the same line, so it can be cached."""
    data = base64.b64decode(data_url.partition(",")[2], validate=True)
    try:
        image = Image.open(io.BytesIO(data), formats=("PNG", "JPEG"))
    except OSError as error:
        raise ValueError("an image is neither a PNG nor a JPEG") from error
    path = Path(_folder().name, f"{hashlib.sha256(data).hexdigest()[:16]}.{str(image.format).lower()}")
    if not path.exists():
        path.write_bytes(data)
    return f"[An image of {image.width}x{image.height} pixels is here. Open it with your image viewer: {path}]"


def tokens_in(text: str) -> int:
    """The tokens of the images whose lines are in `text`."""
    return sum(tokens_of(int(width), int(height)) for width, height in _LINE.findall(text))


def tokens_of(width: int, height: int) -> int:
    return math.ceil(width / PATCH_PIXELS) * math.ceil(height / PATCH_PIXELS)


@functools.cache
def _folder() -> tempfile.TemporaryDirectory[str]:
    """It is removed when the bridge exits."""
    return tempfile.TemporaryDirectory(prefix="trial-images-")
