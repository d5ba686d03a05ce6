"""A registry on loopback, with one small library each for cargo, Go and Java."""

import contextlib
import hashlib
import io
import json
import subprocess
import tarfile
import threading
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

DEBIAN_MAVEN_REPOSITORY = Path("/usr/share/maven-repo")


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


@contextlib.contextmanager
def serving(folder):
    """Serve `folder`, and yield its URL. Maven's own plugins come from Debian's packages."""

    class Handler(SimpleHTTPRequestHandler):
        def translate_path(self, path):
            own = folder / path.lstrip("/")
            return str(own if own.exists() else DEBIAN_MAVEN_REPOSITORY / path.removeprefix("/maven/").lstrip("/"))

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def publish_crate(folder, url):
    files = {
        "Cargo.toml": b'[package]\nname = "answer"\nversion = "1.0.0"\nedition = "2021"\n',
        "src/lib.rs": b"pub fn get() -> u32 { 42 }\n",
    }
    with tarfile.open(fileobj=(crate := io.BytesIO()), mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(f"answer-1.0.0/{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    checksum = hashlib.sha256(crate.getvalue()).hexdigest()
    entry = {"name": "answer", "vers": "1.0.0", "deps": [], "features": {}, "cksum": checksum}
    index = {"config.json": json.dumps({"dl": f"{url}/cargo/crates"}), "an/sw/answer": json.dumps(entry)}
    write(folder / "cargo", index | {"crates/answer/1.0.0/download": crate.getvalue()})


def publish_go_module(folder, url):
    module = "module example.test/answer\n"
    files = {"go.mod": module, "answer.go": "package answer\n\nfunc Get() int { return 42 }\n"}
    archive = _zip({f"example.test/answer@v1.0.0/{name}": text for name, text in files.items()})
    versions = {"list": "v1.0.0\n", "v1.0.0.info": '{"Version": "v1.0.0"}', "v1.0.0.mod": module, "v1.0.0.zip": archive}
    write(folder / "go/example.test/answer/@v", versions)


def publish_jar(folder, url):
    write(folder, {"Answer.java": "package answer; public class Answer { public static int get() { return 42; } }"})
    subprocess.run(["javac", "--release", "8", "-nowarn", "-d", ".", "Answer.java"], cwd=folder, check=True)
    files = {
        "answer-1.0.jar": _zip({"answer/Answer.class": (folder / "answer/Answer.class").read_bytes()}),
        "answer-1.0.pom": b"<project><modelVersion>4.0.0</modelVersion><groupId>example</groupId>"
        b"<artifactId>answer</artifactId><version>1.0</version></project>",
    }
    checksums = {f"{name}.sha1": hashlib.sha1(content).hexdigest() for name, content in files.items()}
    write(folder / "maven/example/answer/1.0", files | checksums)


def _zip(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()
