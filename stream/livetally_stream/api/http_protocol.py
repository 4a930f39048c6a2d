"""uvicorn's httptools protocol, with the guards that only its slower h11 protocol has."""

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

HEAD_BYTES = 64 * 2**10  # the longest id takes 24 KiB of a URL
PIPELINED_REQUESTS = 1000


class GuardedProtocol(HttpToolsProtocol):
    """uvicorn's fast HTTP protocol, with limits on header size and on pipelined requests.

    It also requires a Host, and ignores Upgrade. uvicorn offers these guards only in its h11
    protocol, which takes 0.28 ms of CPU for a small request where this class takes 0.14 ms. An
    exception in a parser's callback makes uvicorn answer 400 and close the connection.
    """

    # The parser buffers a header or trailer until it ends, so count bytes as they arrive.
    _unfinished_bytes = 0

    def data_received(self, data: bytes | memoryview) -> None:
        self._unset_keepalive_if_required()
        self._unfinished_bytes += len(data)
        try:
            self._parse(bytes(data))
        except httptools.HttpParserError:
            self.send_400_response("Invalid HTTP request received.")
            return
        if self._unfinished_bytes > HEAD_BYTES:
            self.send_400_response(f"The URL and headers are over {HEAD_BYTES >> 10} KiB.")

    def on_headers_complete(self) -> None:
        self._unfinished_bytes = 0
        hosts = [name for name, _ in self.headers].count(b"host")
        if hosts > 1 or (not hosts and self.parser.get_http_version() == "1.1"):
            raise ValueError("a request needs one Host")
        if self.parser.get_method() == b"CONNECT":
            raise ValueError("this is not a proxy")
        if len(self.pipeline) >= PIPELINED_REQUESTS:
            raise ValueError("too many requests are waiting for their answers")
        if not self.parser.should_upgrade():
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unfinished_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()

    def _parse(self, data: bytes) -> None:
        """Feed the parser. A request that offers an upgrade is parsed again without the offer.

        Otherwise httptools would drop the request's body. Java's HTTP client and `curl --http2`
        always send such an `Upgrade` header.
        """
        while data:
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserUpgrade as upgrade:
                data = self._head_without_upgrade() + data[upgrade.args[0] :]
                self.parser = httptools.HttpRequestParser(self)

    def _head_without_upgrade(self) -> bytes:
        version = self.parser.get_http_version().encode()
        line = b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, version)
        headers = (b"%s: %s" % header for header in self.headers if header[0] != b"upgrade")
        return b"\r\n".join([line, *headers, b"", b""])
