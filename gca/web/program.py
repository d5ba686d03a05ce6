"""The program that `fetch` runs. It takes a URL, and prints a `Page` or a `Failure` as one line of JSON."""

import json
import sys

import msgspec

from gca.errors import ToolError
from gca.web.content import as_page
from gca.web.download import download
from gca.web.page import Failure, Page


def outcome_of(url: str) -> Page | Failure:
    try:
        return as_page(download(url))
    except ToolError as error:
        return Failure(error.template, error.values)
    except Exception as error:  # A bad proxy or CA variable raises errors of many kinds, as does a bad server.
        return Failure("fetch_failed", {"url": url, "error": f"{type(error).__name__}: {error}"})


def main() -> None:
    sys.stdout.buffer.write(b"\n" + msgspec.json.encode(outcome_of(json.loads(sys.argv[1]))))
