"""A registry on loopback that lives for one push, claims to have every blob but one, and stores nothing."""

import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from queue import SimpleQueue

from pinwright.image.documents import MAX_DOCUMENT, Descriptor, sha256
from pinwright.image.streams import CHUNK

_TLS_GREETING = b"\x16"


class Receiver(socketserver.ThreadingTCPServer):
    """Whoever reads from it checks digests, since any local process can connect."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, top: str, wanted: Descriptor | None) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.top, self.wanted = top, wanted
        self.manifests: dict[str, bytes] = {}
        self.uploads: SimpleQueue[_Handler | None] = SimpleQueue()  # None once the push has ended
        self.closing = threading.Event()

    @property
    def host(self) -> str:
        return f"127.0.0.1:{self.server_address[1]}"

    def wanted_chunks(self) -> Iterator[bytes]:
        """Straight from the connection; none if the push ends without the blob."""
        if (upload := self.uploads.get()) and self.wanted:
            left = self.wanted.size
            while chunk := upload.rfile.read(min(CHUNK, left)):
                left -= len(chunk)
                yield chunk


@contextmanager
def receiving(top: str, wanted: Descriptor | None) -> Iterator[Receiver]:
    """`top` is the digest of what will be pushed."""
    with Receiver(top, wanted) as receiver:
        threading.Thread(target=receiver.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield receiver
        finally:
            receiver.closing.set()
            receiver.shutdown()


class _Handler(BaseHTTPRequestHandler):
    """The push is refused at its end, so that the daemon keeps no record of this place."""

    protocol_version = "HTTP/1.1"
    server: Receiver

    def handle(self) -> None:
        with suppress(OSError):
            if self.connection.recv(1, socket.MSG_PEEK) == _TLS_GREETING:
                self.connection.recv(CHUNK)
                self.wfile.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")  # Docker then speaks plain HTTP
            else:
                super().handle()

    def _answer(self, status: HTTPStatus, **headers: str) -> None:
        self.send_response_only(status)
        for name, value in {"Content_Length": "0", **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()

    def do_HEAD(self) -> None:
        wanted = self.server.wanted
        lacks = "/manifests/" in self.path or (wanted and self.path.endswith(wanted.digest))
        self._answer(HTTPStatus.NOT_FOUND if lacks else HTTPStatus.OK)

    def do_POST(self) -> None:
        self._answer(HTTPStatus.ACCEPTED, Location="/upload")

    def do_PUT(self) -> None:
        size = self.headers["Content-Length"] or ""
        if "/manifests/" in self.path and size.isdecimal() and int(size) <= MAX_DOCUMENT:
            digest = sha256(raw := self.rfile.read(int(size)))
            self.server.manifests[digest] = raw
            if digest != self.server.top:
                return self._answer(HTTPStatus.CREATED, Docker_Content_Digest=digest)
        elif self.path.startswith("/upload"):
            self.server.uploads.put(self)
            self.server.closing.wait()
        return self._answer(HTTPStatus.FORBIDDEN, Connection="close")
