"""A file server on loopback, which can also stand in for the Hugging Face hub."""

import hashlib
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COMMIT = "c0ffee" + "0" * 34


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        name = self.path.rpartition("/")[2]
        body = self.server.files.get(name)
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")[0])
        self.send_response(404 if body is None else 206 if start else 200)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}")
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("Content-Length", str(len(body or b"") - start))
        if body is None:
            self.send_header("X-Error-Code", "EntryNotFound")
        else:
            self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
        self.end_headers()
        return (body or b"")[start:]

    def do_GET(self):
        if not (body := self.do_HEAD()):
            return
        self.server.downloads.append(self.path)
        sent = (body[::-1] if self.server.corrupt else body)[: self.server.stall_after]
        self.server.sent.append(len(sent))
        self.wfile.write(sent)
        if len(sent) < len(body):
            with suppress(ConnectionError):
                self.rfile.read()  # Until the client goes.

    def log_message(self, *_):
        pass


@contextmanager
def serving(files):
    """Serves `files[name]` at any path that ends in the name. `sent` has each body's size."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.files, server.downloads, server.corrupt = files, [], False
        server.sent, server.stall_after = [], None
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
