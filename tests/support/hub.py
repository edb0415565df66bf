"""A stand-in for the Hugging Face hub on loopback, which holds the repository `owner/repo`."""

import hashlib
import json
import re
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

_ROUTES = (
    r"/api/models/(?P<repo>[^/]+/[^/]+)(/revision/(?P<revision>.+))?",
    r"/(?P<repo>[^/]+/[^/]+)/resolve/(?P<revision>[^/]+)/(?P<file>.+)",
)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        hub.requests += 1
        if not (route := next(filter(None, (re.fullmatch(r, path) for r in _ROUTES)), None)):
            return self._refuse(404, "")
        revision, file = route["revision"] or "main", route.groupdict().get("file")
        commit = hub.branches.get(revision, revision)
        if route["repo"] != "owner/repo":
            return self._refuse(401, "RepoNotFound")
        if commit not in hub.commits:
            return self._refuse(404, "RevisionNotFound")
        files = hub.commits[commit]
        if not file:
            siblings = [{"rfilename": name} for name in files]
            info = {"id": "owner/repo", "sha": commit, "siblings": siblings}
            return self._reply(200, {}, json.dumps(info).encode())
        if hub.token and self.headers["Authorization"] != f"Bearer {hub.token}":
            return self._refuse(401, "GatedRepo")
        if file not in files:
            return self._refuse(404, "EntryNotFound")
        return self._send_file(commit, file, files[file])

    do_HEAD = do_GET

    def _send_file(self, commit, name, body):
        hub, is_weights = self.server, name.endswith((".gguf", ".safetensors"))
        digest = (hashlib.sha256 if is_weights else hashlib.sha1)(body).hexdigest()
        headers = {"X-Repo-Commit": commit, "ETag": f'"{digest}"'}
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) * hub.takes_ranges
        if start:
            headers["Content-Range"] = f"bytes {start}-{len(body) - 1}/{len(body)}"
        body = (body[::-1] if hub.corrupt else body)[start:]
        limit = hub.stall_after or hub.drop_after
        if is_weights and self.command == "GET":
            hub.downloads.append((name, len(body[:limit])))
        self._reply(206 if start else 200, headers, body, limit)
        if hub.stall_after and self.command == "GET":
            with suppress(ConnectionError):
                self.rfile.read()  # Until the client goes.

    def _refuse(self, status, code):
        self._reply(status, {"X-Error-Code": code}, b"")

    def _reply(self, status, headers, body, limit=None):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            with suppress(ConnectionError):
                self.wfile.write(body[:limit])

    def log_message(self, *_):
        pass


class Hub(ThreadingHTTPServer):
    """`downloads` has the name and size of each transfer of weights. A `token` gates them."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.commits, self.branches, self.downloads, self.requests = {}, {}, [], 0
        self.token = self.stall_after = self.drop_after = None
        self.corrupt, self.takes_ranges = False, True
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def push(self, files, branch="main"):
        """Make a commit of a folder, of bytes by name, or of GGUFs that hold only their names."""
        if isinstance(files, list):
            files = {name: b"GGUF" + name.encode() for name in files}
        elif not isinstance(files, dict):
            files = {path.name: path.read_bytes() for path in files.iterdir()}
        commit = hashlib.sha1(bytes(len(self.commits))).hexdigest()
        self.commits[commit], self.branches[branch] = files, commit
        return commit

    def stop(self):
        self.shutdown()
        self.server_close()
