"""A proxy on loopback that delivers every request, but ends the connection before or inside some replies."""

import random
import socket
import socketserver
import threading
from contextlib import suppress
from urllib.parse import urlsplit


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        with suppress(OSError), socket.create_connection(self.server.target) as target:
            for each in (target, self.request):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._pass_requests, args=[target], daemon=True).start()
            while reply := target.recv(1 << 16):
                if (kept := self.server.cut(reply)) is not None:
                    self.request.sendall(kept)
                    self.request.shutdown(socket.SHUT_RDWR)
                    return
                self.request.sendall(reply)

    def _pass_requests(self, target):
        with suppress(OSError):
            while data := self.request.recv(1 << 16):
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)


class LossyProxy(socketserver.ThreadingTCPServer):
    """`share` of the replies are lost, and `lost` counts them."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, port, host="127.0.0.1"):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target = (host, port)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.share = self.lost = 0
        self._chance = random.Random(0)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    @classmethod
    def before(cls, url):
        parts = urlsplit(url)
        proxy = cls(parts.port, parts.hostname)
        proxy.url = url.replace(f"{parts.hostname}:{parts.port}", proxy.address)
        return proxy

    def cut(self, reply):
        """What gets through of a reply that is lost, or None if all of it does."""
        if self._chance.random() >= self.share:
            return None
        self.lost += 1
        return reply[: self._chance.choice([0, self._chance.randrange(len(reply))])]

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
