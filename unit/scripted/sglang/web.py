"""As much of an HTTP server as the stand-in needs.

The tests start hundreds of stand-ins, and importing aiohttp would take most of each one's time.
"""

import asyncio
import json
import traceback
from dataclasses import dataclass
from urllib.parse import urlsplit


@dataclass
class Request:
    """One request. The names of its headers are in lower case."""

    method: str
    path: str
    headers: dict
    transport: asyncio.Transport
    body: bytes = b""

    def json(self):
        return json.loads(self.body)


@dataclass
class Response:
    """One response, which is sent whole."""

    text: str = ""
    status: int = 200
    content_type: str = "text/plain"

    def encoded(self):
        body = self.text.encode()
        head = (
            f"HTTP/1.1 {self.status} Scripted\r\n"
            f"Content-Type: {self.content_type}; charset=utf-8\r\n"
            f"Content-Length: {len(body)}\r\n\r\n"
        )
        return head.encode() + body


def json_response(content, status=200):
    return Response(json.dumps(content), status, "application/json")


class _Connection(asyncio.Protocol):
    """Answers one client's requests in turn. If the client goes away, the answer is cancelled."""

    def __init__(self, handle):
        self._handle = handle
        self._received = bytearray()
        self._request = None  # the one whose body is still arriving
        self._answering = None

    def connection_made(self, transport):
        self._transport = transport

    def connection_lost(self, error):
        if self._answering:
            self._answering.cancel()

    def data_received(self, data):
        self._received += data
        if not self._request:
            if b"\r\n\r\n" not in self._received:
                return
            head, _, self._received = self._received.partition(b"\r\n\r\n")
            self._request = self._parse(head.decode("latin-1"))
        length = int(self._request.headers.get("content-length", 0))
        if len(self._received) < length:
            return
        self._request.body = bytes(self._received[:length])
        del self._received[:length]
        self._answering = asyncio.create_task(self._answer(self._request))
        self._request = None

    def _parse(self, head):
        first_line, *header_lines = head.split("\r\n")
        method, target, _ = first_line.split(" ")
        headers = {}
        for line in header_lines:
            name, _, value = line.partition(":")
            headers[name.lower()] = value.strip()
        return Request(method, urlsplit(target).path, headers, self._transport)

    async def _answer(self, request):
        try:
            response = await self._handle(request)
        except Exception:
            traceback.print_exc()
            response = Response("500 Internal Server Error", 500)
        if self._transport.is_closing():
            return
        self._transport.write(response.encoded())
        if request.headers.get("connection") == "close":
            self._transport.close()


def serve(handle, host, port):
    """Answer each request with `await handle(request)`, until this process is ended."""
    loop = asyncio.new_event_loop()
    listening = loop.create_server(lambda: _Connection(handle), host, port, backlog=1024)
    loop.run_until_complete(listening)
    print(f"Running on http://{host}:{port}", flush=True)
    loop.run_forever()
