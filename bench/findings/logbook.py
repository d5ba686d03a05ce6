"""A mission whose answer needs exact findings from every generation. docs/benchmarks.md says how to run it."""

import hashlib
import random
import secrets
import sys
from pathlib import Path

PAGES = 24
PLACES = ("north weir", "pump house", "intake screen", "east culvert", "settling pond", "sluice gate", "outfall")
STATES = ("was dry", "needed grease", "ran warm", "had been cleared", "was noisy", "read as normal", "was repainted")
SHOWN = Path(".shown")


def code() -> str:
    return f"0{secrets.randbelow(1000):03d}-{secrets.token_hex(3)}"


def digest(answer: str) -> str:
    return hashlib.sha256(answer.encode()).hexdigest()


def show(number: int) -> None:
    """Only a hash is kept, so a code that an agent loses is gone."""
    if (SHOWN / str(number)).exists():
        sys.exit(f"Page {number} has been shown already.")
    checksum, lines = code(), [f"The {random.choice(PLACES)} {random.choice(STATES)}." for _ in range(70)]
    lines.insert(random.randrange(25), f"Seal {code()} was fitted, found cracked, and thrown away.")
    lines.insert(random.randrange(30, 70), f"Seal {checksum} was fitted, and held.")
    SHOWN.mkdir(exist_ok=True)
    (SHOWN / str(number)).write_text(digest(f"{number} {checksum}"))
    print(f"Page {number} of {PAGES}", *lines, sep="\n")


def check() -> None:
    given = {digest(line.strip()) for line in Path("seals.txt").read_text().splitlines()}
    right = sum(path.read_text() in given for path in SHOWN.iterdir())
    print(f"{right} of {PAGES} are right.")
    sys.exit(right != PAGES)


if __name__ == "__main__":
    check() if sys.argv[1] == "check" else show(int(sys.argv[1]))
