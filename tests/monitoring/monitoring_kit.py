"""A viewer of a dashboard's stream, and a webhook's receiver."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def watching(server, **view):
    """Gives the stream's updates. Each has the newest dashboard's panels by title."""
    response = server.request("GET", "/api/v1/dashboard/live", fields=view, preload_content=False)
    assert response.status == 200, response.data

    def updates():
        panels = {}
        for line in response:
            if line.startswith(b"data: "):
                update = json.loads(line[6:])
                if "dashboard" in update:
                    panels = {panel["title"]: panel for panel in update["dashboard"]["panels"]}
                yield update | {"panels": panels}

    try:
        yield updates()
    finally:
        response.close()


def until_shown(updates, title, value):
    return next(each for each in updates if each["panels"].get(title, {}).get("value") == value)


def until_state(updates, state):
    return next(each for each in updates if each["freshness"]["state"] == state)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.status
        self.server.calls.append(body | {"path": self.path, "key": self.headers["Idempotency-Key"]})
        self.server.answering.wait()
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        """Quiet."""


@contextmanager
def webhook_receiver():
    """It records `calls`, and answers with `status` while `answering` is set."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as receiver:
        receiver.calls, receiver.status, receiver.answering = [], 200, threading.Event()
        receiver.url = f"http://127.0.0.1:{receiver.server_port}/hooks/very-secret-path"
        receiver.answering.set()
        threading.Thread(target=receiver.serve_forever, args=[0.05]).start()
        try:
            yield receiver
        finally:
            receiver.answering.set()
            receiver.shutdown()
