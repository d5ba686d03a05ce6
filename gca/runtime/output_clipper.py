"""Turns what a tool or a check printed into the `Output` that the journal records."""

import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass

from gca.core.schema.results import Output
from gca.core.text import clean, head_and_tail
from gca.runtime.stored_images import store_images
from gca.shell.jobs import Jobs
from gca.shell.output import RawOutput
from gca.shell.secrets import Secrets
from gca.store.blobs import Blobs
from gca.store.outputs import Outputs


@dataclass(frozen=True)
class OutputClipper:
    secrets: Secrets
    jobs: Jobs
    whole_outputs: Outputs
    count_tokens: Callable[[str], int]
    blobs: Blobs

    def clip(self, raw: RawOutput, tokens: int, started: float, generation: int) -> Output:
        """Mask secrets, and keep a head and a tail of `tokens` in all. If anything is cut, the whole is stored.

        `started` is the value of `time.monotonic()` when the call began.
        """
        text = self.secrets.mask(clean(raw.text))
        head, tail = head_and_tail(text, tokens)
        data = text.encode()
        missing = len(data) - len(head.encode()) - len(tail.encode())
        images = store_images(self.blobs, raw.images)
        return Output(
            head=head,
            tail=tail,
            missing=missing,
            stored=self.whole_outputs.put(generation, data) if missing else "",
            tokens=self.count_tokens(head + tail),
            exit_code=raw.exit_code,
            stopped=raw.stopped,
            failed=raw.failed or bool(raw.exit_code or raw.stopped),
            seconds=round(time.monotonic() - started, 3),
            fingerprint=hashlib.sha256(data + "".join(image.blob for image in images).encode()).hexdigest()[:16],
            jobs=self.jobs.count_running(),
            images=images,
        )
