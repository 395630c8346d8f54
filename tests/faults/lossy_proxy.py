"""A proxy on loopback that delivers every request, but ends the connection before or inside some replies."""

import random
import socket
import socketserver
import ssl
import threading
from contextlib import suppress
from urllib.parse import urlsplit


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        with suppress(OSError), socket.create_connection(self.server.target) as target:
            for each in (target, self.request):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            tls = self.server.tls
            with tls.wrap_socket(self.request, server_side=True) if tls else self.request as client:
                threading.Thread(target=self._pass_requests, args=[client, target], daemon=True).start()
                try:
                    self._pass_replies(client, target)
                finally:
                    client.shutdown(socket.SHUT_RDWR)

    def _pass_replies(self, client, target):
        while reply := target.recv(1 << 16):
            if (kept := self.server.cut(reply)) is not None:
                client.sendall(kept)
                return
            client.sendall(reply)

    def _pass_requests(self, client, target):
        with suppress(OSError):
            while data := client.recv(1 << 16):
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)


class LossyProxy(socketserver.ThreadingTCPServer):
    """`share` of the replies are lost, and `lost` counts them.

    With a `certificate`, a PEM file that has its key too, the proxy speaks TLS to its clients.
    """

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, port, host="127.0.0.1", certificate=None):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target = (host, port)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.tls = certificate and ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        if certificate:
            self.tls.load_cert_chain(certificate)
        self.share = self.lost = 0
        self._chance = random.Random(0)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    @classmethod
    def before(cls, url, certificate=None):
        parts = urlsplit(url)
        proxy = cls(parts.port, parts.hostname, certificate)
        proxy.url = url.replace(f"{parts.hostname}:{parts.port}", proxy.address)
        if certificate:
            proxy.url = proxy.url.replace("http://", "https://")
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
