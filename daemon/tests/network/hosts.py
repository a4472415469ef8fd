"""Every host of the tests' own network: DNS, HTTP, HTTPS, a plain TCP service and a proxy.

It runs in the directory that has its certificate, and appends a line to `log` for each contact.
"""

import base64
import gzip
import hashlib
import io
import json
import os
import select
import socket
import socketserver
import ssl
import subprocess
import tarfile
import threading
import zipfile
import zlib
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

PUBLIC, PRIVATE = os.environ["PUBLIC"], os.environ["PRIVATE"]
MIB = 1 << 20
LOG = os.open("log", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
RELEASED = threading.Semaphore(0)
LOOKUPS: Counter[str] = Counter()


def log(line: str) -> None:
    os.write(LOG, f"{line}\n".encode())


def wheel() -> bytes:
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr("jam.py", "KIND = 'plum'\n")
        for name, text in [
            ("METADATA", "Metadata-Version: 2.1\nName: jam\nVersion: 1.0\n"),
            ("WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"),
            ("RECORD", ""),
        ]:
            archive.writestr(f"jam-1.0.dist-info/{name}", text)
    return data.getvalue()


def tarball(files: dict[str, str]) -> bytes:
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return data.getvalue()


def as_json(value: object) -> tuple[str, bytes]:
    return "application/json", json.dumps(value).encode()


CRATE = tarball(
    {
        "jam-1.0.0/Cargo.toml": '[package]\nname = "jam"\nversion = "1.0.0"\n',
        "jam-1.0.0/src/lib.rs": "",
    }
)
INDEXED = {"name": "jam", "vers": "1.0.0", "deps": [], "features": {}}
# These need the secret.
REGISTRY = {
    "/simple/jam/": ("text/html", b'<a href="/jam-1.0-py3-none-any.whl">jam</a>'),
    "/jam-1.0-py3-none-any.whl": ("application/zip", wheel()),
    "/index/config.json": as_json(
        {"dl": "https://api.test/crates", "auth-required": True}
    ),
    "/index/3/j/jam": as_json(INDEXED | {"cksum": hashlib.sha256(CRATE).hexdigest()}),
    "/crates/jam/1.0.0/download": ("application/gzip", CRATE),
    "/api/v3/user": as_json({"login": "ann"}),
}


class Web(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: object) -> None:
        pass

    def reply(self, body: bytes, status: int = 200, **headers: str) -> None:
        self.send_response(status)
        for name, value in ({"Content_Type": "text/plain"} | headers).items():
            self.send_header(name.replace("_", "-"), value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def begin_chunks(self) -> None:
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()

    def chunk(self, data: bytes) -> None:
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def body(self) -> bytes:
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        pieces = []
        while size := int(self.rfile.readline(), 16):
            pieces.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(pieces)

    def do_GET(self) -> None:
        written = self.headers.get("Authorization", "")
        token = written.split(" ")[-1]
        if written.startswith("Basic "):
            token = base64.b64decode(token).decode().split(":", 1)[1]
        url, body = urlsplit(self.path), self.body()
        address = self.connection.getsockname()[0]
        log(f"http {address} {self.headers['Host']} {self.path} token={token}")
        echo = f"<{written}> <{token}>\n".encode()
        if url.path in REGISTRY or url.path.startswith("/repo.git"):
            if token != os.environ["SECRET"]:
                self.reply(b"", 401, WWW_Authenticate='Basic realm="test"')
            elif url.path in REGISTRY:
                self.reply(REGISTRY[url.path][1], Content_Type=REGISTRY[url.path][0])
            else:
                self.git(url.path, url.query, body)
            return
        match url.path:
            case "/echo":
                self.reply(echo + body, X_Seen=written)
            case "/reason":
                head = f"HTTP/1.1 200 {token}\r\nX-{token}: 1\r\nTransfer-Encoding: chunked"
                self.wfile.write(f"{head}\r\n\r\n0\r\nX-Seen: {token}\r\n\r\n".encode())
            case "/bytewise":
                self.begin_chunks()
                for byte in echo:
                    self.chunk(bytes([byte]))
                self.chunk(b"")
            case "/gzip":
                self.reply(gzip.compress(echo), Content_Encoding="gzip")
            case "/deflate":
                self.reply(zlib.compress(echo), Content_Encoding="deflate")
            case "/br":
                self.reply(echo, Content_Encoding="br")
            case "/stream":
                self.begin_chunks()
                self.chunk(b"data: first\n\n")
                RELEASED.acquire()
                self.chunk(b"data: second\n\n")
                self.chunk(b"")
            case "/release":
                RELEASED.release()
                self.reply(b"")
            case "/zeros":
                self.reply(bytes(int(url.query) * MIB))
            case "/digest":
                self.reply(hashlib.sha256(body).hexdigest().encode())
            case "/redirect":
                self.reply(b"", 302, Location=unquote(url.query))
            case "/socket":
                self.websocket(echo)
            case _:
                page = "<title>Outside</title><p>Hello from outside"
                self.reply(page.encode(), Content_Type="text/html")

    do_POST = do_PUT = do_GET

    def git(self, path: str, query: str, body: bytes) -> None:
        variables = {
            "GIT_PROJECT_ROOT": str(Path.cwd()),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "ann",
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }
        output = subprocess.check_output(
            ["git", "http-backend"], input=body, env=os.environ | variables
        )
        head, rest = output.split(b"\r\n\r\n", 1)
        fields = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self.reply(rest, Content_Type=fields["Content-Type"])

    def websocket(self, greeting: bytes) -> None:
        """Sends `greeting` in fragments of one byte, and then returns one short message."""
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        self.send_response(101)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        accept = base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()
        self.send_header("Sec-WebSocket-Accept", accept)
        self.end_headers()
        fragments = b"".join(bytes([0, 1, byte]) for byte in greeting)
        self.wfile.write(b"\x01\x00" + fragments + b"\x80\x00")
        _, length, *mask = self.rfile.read(6)
        masked = self.rfile.read(length & 127)
        text = bytes(byte ^ mask[at % 4] for at, byte in enumerate(masked))
        self.wfile.write(bytes([0x81, len(text)]) + text)
        self.close_connection = True


class SecureWeb(Web):
    def setup(self) -> None:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain("host.pem")
        self.request = context.wrap_socket(self.request, server_side=True)
        super().setup()


class Upstream(Web):
    """The operator's proxy, which knows names that DNS does not."""

    def parse_request(self) -> bool:
        parsed = super().parse_request()
        login = self.headers.get("Proxy-Authorization", " ").split(" ")[1]
        log(f"proxy {self.command} {self.path} {base64.b64decode(login).decode()}")
        return parsed

    def do_CONNECT(self) -> None:
        self.close_connection = True
        with socket.create_connection((PUBLIC, int(self.path.split(":")[1]))) as host:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {host: self.connection, self.connection: host}
            while True:
                for side in select.select(list(other), [], [])[0]:
                    if not (data := side.recv(65536)):
                        return
                    other[side].sendall(data)


class Greeter(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        log(f"tcp {self.connection.getsockname()[0]}")
        self.wfile.write(b"hello\n")
        self.wfile.write(self.rfile.readline().upper())


class Dns(socketserver.BaseRequestHandler):
    """A name with `inner` in it is private, and one with `moving` is after its first lookup."""

    def handle(self) -> None:
        query, sender = self.request
        labels, at = [], 12
        while query[at]:
            labels.append(query[at + 1 : at + 1 + query[at]].decode())
            at += query[at] + 1
        name, question, answer = ".".join(labels), query[12 : at + 5], b""
        if question[-3] == 1:
            log(f"dns {name}")
            LOOKUPS[name] += 1
            is_private = "inner" in name or ("moving" in name and LOOKUPS[name] > 1)
            answer = b"\xc0\x0c\0\1\0\1\0\0\0\0\0\4"
            answer += socket.inet_aton(PRIVATE if is_private else PUBLIC)
        if "unknown" in name:
            answer = b""
        counts = b"\0\1\0" + bytes([bool(answer)]) + b"\0\0\0\0"
        sender.sendto(
            query[:2] + b"\x81\x80" + counts + question + answer, self.client_address
        )


subprocess.check_call(["git", "init", "-q", "--bare", "-b", "main", "repo.git"])
ThreadingHTTPServer.request_queue_size = 128
# The usual binding looks the machine's own name up.
ThreadingHTTPServer.server_bind = socketserver.TCPServer.server_bind
SERVICES = {
    80: Web,
    8080: Web,
    443: SecureWeb,
    8443: SecureWeb,
    3128: Upstream,
    7000: Greeter,
}
for server in [
    socketserver.UDPServer((PUBLIC, 53), Dns),
    *(ThreadingHTTPServer(("", port), kind) for port, kind in SERVICES.items()),
]:
    threading.Thread(target=server.serve_forever).start()
log("ready")
