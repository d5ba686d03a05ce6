"""Downloading and converting, against servers on loopback."""

import datetime
import gzip
import ipaddress
import itertools
import os
import ssl
import tempfile
from pathlib import Path

import pytest

from gca.web import content, download
from gca.web.markdown import to_markdown
from gca.web.page import Failure
from gca.web.program import outcome_of
from tests.support.site import Site

BASE = "http://localhost/docs/page.html"


@pytest.fixture
def site(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("SSL_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with Site() as server:
        yield server


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ("<style>p{}</style><h1>A</h1><script>run()</script><svg><text>x</text></svg>", "# A"),
        ("<p>max_size * 2 &lt; 10<sup>3</sup>", "max_size * 2 < 10^3^"),
        ("<table><tr><th>a<th>b<tr><td><code>x|y</code><td>2</table>", "| a | b |\n| --- | --- |\n| `x\\|y` | 2 |"),
        ('<pre><code class="language-py">if a:\n  b</code><button>copy</button></pre>', "```py\nif a:\n  b\n```"),
        ("<table><tr><td>Run:<td><pre>a\nb</pre></table>", "Run:\n\n```\na\nb\n```"),
        (
            '<a href="../b?q=1#c" title="t">b</a> <img src=i.png alt=i>',
            "[b](http://localhost/b?q=1#c) ![i](http://localhost/docs/i.png)",
        ),
        ('<base href="/v2/"><a href="b">b</a>', "[b](http://localhost/v2/b)"),
        ('<a href="http://[bad">a</a> <a href="b">b</a>', "[a](http://[bad) [b](http://localhost/docs/b)"),
        (
            '<a href="#top">up</a> <a href="javascript:go()">go</a> <img src="data:image/png;base64,AA" alt=dot>',
            "up go dot",
        ),
        ("<div>" * 2000 + "deep", "deep"),
    ],
    ids=itertools.count(),
)
def test_html_becomes_markdown(html, markdown):
    assert to_markdown(html.encode(), None, BASE).text == markdown


def test_the_title_and_a_refresh_are_kept():
    html = b'<title>Moved\n here</title><meta http-equiv="refresh" content="0; url=new.html">'
    assert to_markdown(html, None, BASE) == ("", "Moved here", "http://localhost/docs/new.html", "")


def test_text_is_decoded(site):
    cases = [
        ("text/html; charset=koi8-r", "<p>привет".encode("koi8-r"), "привет"),
        ("text/html", '<meta charset="shift_jis">日本語'.encode("shift_jis"), "日本語"),
        ("text/html; charset=nonsense", "<p>café".encode(), "café"),
        ("", b"<!DOCTYPE html><h1>A</h1>", "# A"),
        ("text/plain; charset=koi8-r", "привет".encode("koi8-r"), "привет"),
        ("text/plain; charset=utf-8", "café".encode("cp1252"), "café"),
        ("text/plain", "<b>café</b>".encode("utf-16"), "<b>café</b>"),
        ("application/octet-stream", b"all: build", "all: build"),
        ("application/problem+json", b'{"a":[1.10]}', '{\n "a": [\n  1.10\n ]\n}'),
        ("application/json", b"{broken", "{broken"),
    ]
    assert [outcome_of(site.add("/", body, kind)).text for kind, body, _ in cases] == [text for *_, text in cases]


def test_what_is_binary_or_too_long_is_saved(site, tmp_path, monkeypatch):
    monkeypatch.setattr(content, "MAX_PRINTED_BYTES", 1000)
    cases = {
        "shot.png": ("/shot.png?v=2", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "image/png"),
        "2401.123.pdf": ("/pdf/2401.123", b"%PDF-1.4 all of it text", "text/html"),
        "_.._a_b": ("/%20..%5Ca%20b", b"\0\0\0", "application/octet-stream"),
        "download.txt": ("/", b"x" * 1000, "text/plain"),
    }
    for name, (path, body, kind) in cases.items():
        page = outcome_of(site.add(path, body, kind))
        saved = Path(page.saved_as)
        assert (saved.parent.parent, saved.name, saved.read_bytes(), page.text) == (tmp_path, name, body, "")


def test_redirects_are_followed_with_no_cookie_or_login(site, tmp_path, monkeypatch):
    (tmp_path / ".netrc").write_text("default login me password private")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("NETRC", str(tmp_path / ".netrc"))
    end = site.add("/new/", '<a href="b">b</a>')
    page = outcome_of(site.add("/old", itertools.repeat(b"endless"), status=302, Location="/new/", Set_Cookie="id=1"))
    assert (page.url, page.text) == (end, f"[b]({end}b)")
    sent = {name for _, headers in site.requests for name in headers}
    assert sent == {"Host", "Accept", "Accept-Encoding", "Connection", "User-Agent"}


def test_limits_and_bad_addresses(site, tmp_path, monkeypatch):
    monkeypatch.setattr(download, "MAX_BYTES", 100_000)
    (file := tmp_path / "file").write_text("private")
    expected = {
        file.as_uri(): "not_a_web_address",
        "page.html": "not_a_web_address",
        site.add("/file", status=302, Location=file.as_uri()): "not_a_web_address",
        site.add("/loop", status=301, Location="/loop"): "too_many_redirects",
        site.add("/endless", itertools.repeat(b"x" * 10_000)): "download_too_big",
        site.add("/packed", gzip.compress(b"x" * 1_000_000), Content_Encoding="gzip"): "download_too_big",
        site.add("/torn", "half", Content_Length="100"): "fetch_failed",
        "http://127.0.0.1:port/": "fetch_failed",
    }
    assert {url: outcome_of(url).template for url in expected} == expected


def test_the_proxy_is_used_except_for_loopback(site, monkeypatch):
    with Site() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        url = site.add("/", "direct")
        proxy.add(url, "proxied")
        assert outcome_of(url).text == outcome_of(url.replace("127.0.0.1", "localhost")).text == "direct"
        monkeypatch.setattr(download, "_is_loopback", lambda host: False)  # The site now stands for a distant one.
        assert outcome_of(url).text == "proxied"
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        assert outcome_of(url).text == "direct"


def test_a_certificate_is_checked_against_the_named_authority(site, tmp_path, monkeypatch):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem := self_signed(tmp_path / "site.pem"))
    with Site(tls) as secure:
        refused = outcome_of(url := secure.add("/", "secure"))
        assert isinstance(refused, Failure)
        assert "CERTIFICATE_VERIFY_FAILED" in refused.values["error"]
        monkeypatch.setenv("SSL_CERT_FILE", str(pem))
        assert outcome_of(url).text == "secure"


def self_signed(path):
    from cryptography import x509
    from cryptography.hazmat.primitives import serialization as form
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    key, name = Ed25519PrivateKey.generate(), x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    hosts = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(hosts, critical=False).sign(key, None).public_bytes(form.Encoding.PEM)
    path.write_bytes(key.private_bytes(form.Encoding.PEM, form.PrivateFormat.PKCS8, form.NoEncryption()) + certificate)
    return path
