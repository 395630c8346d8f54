"""A stand-in for a server that speaks OpenAI's API, on loopback.

with ModelServer(lambda request: "Score: 4") as server:
    connection = OpenAIConnection("key", base_url=server.url)
"""

import json
import string
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def text(self):
        """Everything that was said to the model."""
        said = [message["content"] or "" for message in self.body.get("messages", [])]
        return "\n".join(said) or self.body.get("prompt") or self.body.get("input", "")


@dataclass
class Response:
    status: int
    body: object
    headers: dict = field(default_factory=dict)


class ModelServer(ThreadingHTTPServer):
    """`reply(request)` returns the model's text, a whole message as a dict, or a Response.

    An embedding counts each letter of its input.
    """

    request_queue_size = 256

    def __init__(self, reply=lambda request: request.text):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.reply = reply
        self.requests = []
        self.most_at_once = 0
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/v1"
        self._under_way = 0
        self._lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def answer(self, request):
        with self._lock:
            self.requests.append(request)
            self._under_way += 1
            self.most_at_once = max(self.most_at_once, self._under_way)
        try:
            if "/embeddings" in request.path:
                vector = [request.text.lower().count(letter) for letter in string.ascii_lowercase]
                return Response(200, {"data": [{"index": 0, "embedding": vector}]})
            reply = self.reply(request)
        finally:
            with self._lock:
                self._under_way -= 1
        if isinstance(reply, Response):
            return reply
        if "/chat/" not in request.path:
            return Response(200, {"choices": [{"index": 0, "text": reply}]})
        message = reply if isinstance(reply, dict) else {"role": "assistant", "content": reply}
        return Response(200, {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]})


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        response = self.server.answer(Request(self.path, headers, body))
        content = response.body if isinstance(response.body, bytes) else json.dumps(response.body).encode()
        self.send_response(response.status)
        for name, value in {"Content-Type": "application/json", **response.headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass
