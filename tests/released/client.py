"""A small HTTP client for evalog, and a stand-in for the services that evalog calls."""

import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Client:
    """Acts with a token, or else under a name that the server cannot verify."""

    def __init__(self, server, *, token=None, name=None):
        self.server = server
        self._headers = {"Authorization": f"Bearer {token}"} if token else {"X-Evalog-User": name}

    def send(self, method, path, body=None, status=200):
        """A path that does not start with a slash is one of evalog's own API."""
        target = path if path.startswith("/") else f"/api/v1/{path}"
        response = self.server.request(method, target, json=body, headers=self._headers)
        assert response.status == status, f"{method} {path}: {response.status} {response.data[:1000]}"
        return response.json()

    def get(self, path):
        return self.send("GET", path)

    def post(self, path, /, **body):
        return self.send("POST", path, body)

    def delete(self, path):
        return self.send("DELETE", path)

    def export(self, experiment, *spans):
        """Sends spans as OTLP's JSON, and waits until they can be read."""
        resource = {"attributes": attributes({"service.name": experiment, "service.version": "2.1"})}
        scoped = {"scope": {"name": "support.tracing", "version": "1.0"}, "spans": spans}
        self.post("/v1/traces", resourceSpans=[{"resource": resource, "scopeSpans": [scoped]}])
        self.server.wait_for_processors()


def id_for(name, digits=32):
    """Makes an id from a name, so that a trace or a run can be referred to by what it is for."""
    return hashlib.sha256(name.encode()).hexdigest()[:digits]


def attributes(values):
    kinds = {str: "stringValue", bool: "boolValue", int: "intValue", float: "doubleValue"}
    return [{"key": key, "value": {kinds[type(value)]: value}} for key, value in values.items()]


def span(trace, name, start, milliseconds, values, **fields):
    """`start` is in Unix seconds. The span called "answer" is the root, and any other is its child."""
    start_ns = int(start * 1000) * 1_000_000
    return {
        "traceId": id_for(trace),
        "spanId": id_for(f"{trace}/{name}", 16),
        "parentSpanId": "" if name == "answer" else id_for(f"{trace}/answer", 16),
        "name": name,
        "startTimeUnixNano": str(start_ns),
        "endTimeUnixNano": str(start_ns + milliseconds * 1_000_000),
        "attributes": attributes(values),
        **fields,
    }


def chat(trace, question, answer, start, *, milliseconds=400, model="house-model", user="customer-1", **root):
    """Makes the spans of one answer in OpenInference's convention: the root, a search and a model's call."""
    said = {"openinference.span.kind": "CHAIN", "input.value": question, "output.value": answer}
    said |= {"user.id": user, "session.id": f"session-{len(question) % 3}", "app.tier": "free"}
    found = {
        "openinference.span.kind": "RETRIEVER",
        "input.value": question,
        "retrieval.documents.0.document.id": "handbook",
        "retrieval.documents.0.document.content": "Orders ship in two days.",
        "retrieval.documents.0.document.score": 0.75,
    }
    called = {
        "openinference.span.kind": "LLM",
        "llm.model_name": model,
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.content": question,
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.content": answer,
        "llm.token_count.prompt": len(question),
        "llm.token_count.completion": len(answer),
    }
    return [
        span(trace, "answer", start, milliseconds, said, **root),
        span(trace, "search", start + 0.01, 20, found),
        span(trace, "generate", start + 0.05, milliseconds - 60, called),
    ]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.calls.append({"path": self.path, "key": self.headers["Authorization"], "body": body})
        message = {"role": "assistant", "content": "The context supports it.\nScore: 4"}
        reply = json.dumps({"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}).encode()
        self.send_response(self.server.statuses.pop(0) if self.server.statuses else 200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        """Prints nothing."""


@contextmanager
def outside_service():
    """Plays a judging model and a webhook. It keeps its `calls`, and first replies with any `statuses`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as service:
        service.calls, service.statuses = [], []
        service.url = f"http://127.0.0.1:{service.server_port}"
        threading.Thread(target=service.serve_forever, args=[0.05]).start()
        try:
            yield service
        finally:
            service.shutdown()
