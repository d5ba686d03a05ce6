"""A mission whose answer is spread over two screenshots, a PDF with one scanned page, and a site on loopback."""

import contextlib
import json
import random
import re
import socket
import threading
from collections.abc import Iterator
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from bench.trials import TrialError, workspace
from bench.trials.documents import pdf_of, picture_of

SECRET = ".trial"  # This folder holds the site and the right answers. It is hidden from agents.
ANSWER = "answer.txt"
TEXT_PAGES, PUMPS_ON_A_PAGE, BULLETINS = 22, 5, 3
STATIONS = ("Alderford", "Brackwater", "Cinderhill", "Dunmarsh", "Eastweir", "Fennmouth", "Greylock", "Harrowgate")
OBJECTIVE = """\
This alert came in last night:

![[alert.png]]

Find what our insurer wants to know about it, and write it in {answer} as these five lines:

```
ticket: the alert's ticket
meter: the serial of the flow meter at the alert's station, from dashboard.png
retired: the three pumps, at any station, that inspection.pdf says are out of service for good
permit: the discharge permit of the alert's station, from inspection.pdf
seal: the seal kit that the supplier now prescribes for the alert's station, from http://127.0.0.1:{port}/
```

The wording of the report and of the bulletins varies, so read them through yourself, and do not search or convert \
them with a program. Use the network for that one site only. The check looks only at the form of the answer."""

ROUTINE = (
    "The casing was opened, and the impeller showed no more wear than its hours would explain.",
    "Vibration at the drive end was {n} per cent of the alarm level, and steady over the test run.",
    "The crew drained and replaced the bearing oil, which was dark but free of metal.",
    "Suction pressure held throughout a trial of {n} minutes at full flow.",
    "Some paint has lifted around the base plate, and will be made good at the next visit.",
    "The coupling was realigned, after which the motor drew slightly less current.",
    "The isolating valve was stiff, and turned freely once its stem had been greased.",
    "The log shows {n} starts since the last visit, which is usual for this duty.",
    "The strainer held leaves and a little gravel, and was cleaned on the spot.",
    "The insulation of the windings tested well, although the terminal box was damp.",
)
STILL_IN_SERVICE = (
    "It was stopped for a week, and has run normally since.",
    "Scrapping it was discussed, but the engineer decided on a repair.",
    "It remains on duty.",
    "It is on standby, and will return to duty in the spring.",
    "A note that it would never run again turned out to be about an older unit.",
)
RETIRED = (
    "The crack cannot be mended, so its pipework was blanked off and nobody will start it again.",
    "This was its last inspection, as a lorry took it to the breaker's yard that afternoon.",
    "The board has struck it from the register, and its plinth will stay empty.",
)
ADVICE = (
    "Store the kit flat, away from sunlight, and use it within {n} months of delivery.",
    "Flush the chamber for {n} minutes before the old seal is taken out.",
    "Tighten the gland bolts in a cross pattern, and check them again after the first day.",
    "Do not touch the lapped faces, since a fingerprint is enough to start a leak.",
    "Deliveries to this site take about {n} days, and need someone to sign for them.",
    "A few drops of leakage are normal while the faces bed in.",
    "Return the worn parts in the same box, so that our laboratory can examine them.",
)


def make(folder: Path) -> None:
    chance = random.Random()
    station, port = chance.choice(STATIONS), _free_port()
    meters, permits, seals = ({name: _code(chance, kind) for name in STATIONS} for kind in ("FM", "DP", "SK"))
    ticket, new_seal = _code(chance, "TK"), _code(chance, "SK")
    rows = [f"{name}\t{meters[name]}\t{chance.randint(40, 900)} l/s" for name in STATIONS]
    picture_of(["Station\tFlow meter\tFlow", *rows], (1280, 720), "#e8f0f8").save(folder / "dashboard.png")
    retired = _write_report(folder / "inspection.pdf", chance, permits)
    check = f"grep -cE '^(ticket|meter|retired|permit|seal): .' {ANSWER} | grep -x 5"
    objective = OBJECTIVE.format(answer=ANSWER, port=port)
    settings = f'network = true\nhidden = ["../{SECRET}"]\n'
    workspace.set_up(folder, objective, [check], ["dashboard.png", "inspection.pdf"], settings)
    alert = ["ALERT: seal leak", f"Station\t{station}", f"Ticket\t{ticket}"]
    picture_of(alert, (640, 200), "#ffe0dc").save(folder / workspace.VAULT / "alert.png")
    _write_site(folder / SECRET / "site", chance, seals, station, new_seal)
    answers = {"ticket": [ticket], "meter": [meters[station]], "retired": retired}
    answers |= {"permit": [permits[station]], "seal": [new_seal]}
    (folder / SECRET / "key.json").write_text(json.dumps({"port": port, "answers": answers}))
    (folder / SECRET / ".gitignore").write_text("*\n")


def is_in(folder: Path) -> bool:
    return (folder / SECRET / "key.json").exists()


@contextlib.contextmanager
def serving_site(folder: Path) -> Iterator[None]:
    port = _key(folder)["port"]
    try:
        server = ThreadingHTTPServer(("127.0.0.1", port), partial(_QuietHandler, directory=folder / SECRET / "site"))
    except OSError as error:
        raise TrialError(f"The mission's site cannot listen on port {port}: {error}. Make a new mission.") from error
    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


def score(folder: Path) -> list[str]:
    """Lines for the trial's figures. There are none if the folder holds another mission."""
    if not is_in(folder):
        return []
    text = (folder / ANSWER).read_text() if (folder / ANSWER).exists() else ""
    given = {name: re.findall(r"\b[A-Z]+-\w+", value) for name, value in re.findall(r"(?m)^(\w+):(.*)", text)}
    answers = _key(folder)["answers"]
    wrong = [name for name, codes in answers.items() if sorted(given.get(name, [])) != sorted(codes)]
    return [f"right answers: {len(answers) - len(wrong)} of {len(answers)} (wrong: {', '.join(wrong) or 'none'})"]


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments: Any) -> None:
        pass


def _write_report(path: Path, chance: random.Random, permits: dict[str, str]) -> list[str]:
    """Return the retired pumps. There is one in each third of the report."""
    count = TEXT_PAGES * PUMPS_ON_A_PAGE
    pumps = [f"P-{number}" for number in chance.sample(range(100, 1000), count)]
    fates = {pumps[third * (count // 3) + chance.randrange(count // 3)]: fate for third, fate in enumerate(RETIRED)}
    entries = []
    for pump in pumps:
        sentences = _sentences(chance, ROUTINE, 5)
        sentences.insert(chance.randint(2, 5), fates.get(pump) or chance.choice(STILL_IN_SERVICE))
        entries.append(f"Pump {pump}, at {chance.choice(STATIONS)}. {' '.join(sentences)}")
    pages: list[Any] = ["\n\n".join(entries[at : at + PUMPS_ON_A_PAGE]) for at in range(0, count, PUMPS_ON_A_PAGE)]
    rows = ["Register of discharge permits", "", *(f"{name}\t{permit}" for name, permit in permits.items())]
    pages.insert(TEXT_PAGES // 3, picture_of(rows, (827, 1170), "#f4f1e8").rotate(0.6, fillcolor="#f4f1e8"))
    path.write_bytes(pdf_of(pages))
    return list(fates)


def _write_site(site: Path, chance: random.Random, seals: dict[str, str], station: str, new_seal: str) -> None:
    """The first bulletin names each station's kit. The second replaces some, and the last only considers that."""
    changed = {name: _code(chance, "SK") for name in chance.sample(STATIONS, 3)} | {station: new_seal}
    news = (
        {name: f"Fit kit {seal}." for name, seal in seals.items()},
        {name: f"Our earlier advice is withdrawn in favour of {seal}." for name, seal in changed.items()},
        {name: f"We tried {_code(chance, 'SK')} here, and do not recommend it." for name in STATIONS},
    )
    site.mkdir(parents=True)
    for number, notes in enumerate(news, 1):
        paragraphs = {name: " ".join([*_sentences(chance, ADVICE, 6), notes.get(name, "")]) for name in STATIONS}
        body = "".join(f"<h2>{name}</h2><p>{paragraph}</p>" for name, paragraph in paragraphs.items())
        (site / f"bulletin-{number}.html").write_text(_page(f"Service bulletin {number}", body))
    links = "".join(f'<li><a href="bulletin-{n}.html">Bulletin {n}</a></li>' for n in range(1, BULLETINS + 1))
    (site / "index.html").write_text(_page("Seal kits", f"<p>A later bulletin can amend another.</p><ul>{links}</ul>"))


def _page(title: str, body: str) -> str:
    return f"<!doctype html><html><head><title>{title}</title></head><body><h1>{title}</h1>{body}</body></html>"


def _sentences(chance: random.Random, choices: tuple[str, ...], count: int) -> list[str]:
    return [sentence.format(n=chance.randint(5, 60)) for sentence in chance.sample(choices, count)]


def _code(chance: random.Random, prefix: str) -> str:
    """No two of the characters look alike."""
    return f"{prefix}-{''.join(chance.choices('ACEFHKMNPRTWX3479', k=6))}"


def _key(folder: Path) -> dict[str, Any]:
    return json.loads((folder / SECRET / "key.json").read_text())


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
