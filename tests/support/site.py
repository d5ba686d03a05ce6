"""A web server on loopback."""

import contextlib
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Site(ThreadingHTTPServer):
    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.pages, self.requests = {}, []
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def add(self, path, body=b"", kind="text/html", status=200, **headers):
        """Serve `body`, which is text, bytes or an iterator of bytes, and return its URL."""
        headers = {name.replace("_", "-"): value for name, value in {"Content_Type": kind, **headers}.items() if value}
        body = body.encode() if isinstance(body, str) else body
        self.pages[path] = status, headers, [body] if isinstance(body, bytes) else body
        return self.url + path

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, dict(self.headers)))
        status, headers, parts = self.server.pages[self.path]
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        with contextlib.suppress(OSError):
            for part in parts:
                self.wfile.write(part)

    def log_message(self, *_):
        pass


def slow_drip(on_start=lambda: None):
    on_start()
    while True:
        yield b"."
        time.sleep(0.02)
