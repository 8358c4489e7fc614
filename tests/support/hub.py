"""A Hub and its download server on this machine, with faults to plant."""

import hashlib
import json
import threading
import time
import urllib.parse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MODEL = "owner/model"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in ({"Content_Length": len(body)} | headers).items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        hub = self.server.hub
        url = urllib.parse.urlsplit(self.path)
        path, is_store = urllib.parse.unquote(url.path), self.server is hub.store
        hub.requests.append((is_store, self.path, self.headers.get("Authorization")))
        if is_store:
            return self.download(hub, path.lstrip("/"), url.query)
        if hub.token and self.headers.get("Authorization") != f"Bearer {hub.token}":
            return self.answer(401, X_Error_Code="GatedRepo")
        if MODEL not in path:
            return self.answer(401, X_Error_Code="RepoNotFound")
        if not path.startswith("/api/"):
            return self.answer(302, Location=f"{hub.store_url}/{urllib.parse.quote(path.split('/', 5)[5])}?{hub.epoch}")
        if path.split("/revision/")[1] not in ("main", "refs/pr/1", hub.commit):
            return self.answer(404, X_Error_Code="RevisionNotFound")
        listing = {"sha": hub.commit, "siblings": [{"rfilename": name} for name in hub.files]}
        return self.answer(200, json.dumps(listing).encode())

    def download(self, hub, name, signature):
        fault = hub.faults.pop(0) if hub.faults else None
        with hub.lock:
            hub.under_way += 1
            hub.most_at_once = max(hub.most_at_once, hub.under_way)
        time.sleep(hub.delay)
        with hub.lock:
            hub.under_way -= 1
        if fault == "expire":
            hub.epoch += 1
        if signature and signature != str(hub.epoch):
            return self.answer(403)
        if name not in hub.files:
            return self.answer(404)
        if fault in (429, 503):
            return self.answer(fault, Retry_After=hub.retry_after)
        whole = hub.files[name]
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        first += fault == "shift"
        body = whole[first : last + 1]
        self.close_connection = fault in ("drop", "hang up", "ignore range")
        if fault == "hang up":
            return None
        if fault == "ignore range":
            return self.answer(200, whole)
        hub.bytes_sent += len(body)
        headers = {"Content_Range": f"bytes {first}-{first + len(body) - 1}/{len(whole)}", "ETag": f'"{hash(whole)}"'}
        return self.answer(
            206, body[: len(body) // 3] if fault == "drop" else body, Content_Length=len(body), **headers
        )


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, *_):
        """The program hangs up on what it does not want."""


class Hub:
    def __init__(self):
        self.files, self.faults, self.requests = {}, [], []
        self.token, self.lock = None, threading.Lock()
        self.epoch = self.bytes_sent = self.delay = self.retry_after = self.under_way = self.most_at_once = 0
        self.front, self.store = (Server(("127.0.0.1", 0), Handler) for _ in range(2))
        self.url, self.store_url = (f"http://127.0.0.1:{each.server_port}" for each in (self.front, self.store))
        for server in (self.front, self.store):
            server.hub = self
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def commit(self):
        return hashlib.sha1(str([hash(each) for each in self.files.values()]).encode()).hexdigest()

    def close(self):
        for server in (self.front, self.store):
            server.shutdown()
            server.server_close()
