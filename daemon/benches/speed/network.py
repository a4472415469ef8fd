"""Both ends of the network benchmark. The clients print one number."""

import http.client
import os
import socket
import ssl
import statistics
import sys
import threading
import time
from collections.abc import Callable
from urllib.parse import urlsplit

MEGABYTES = 1000
PROXY = urlsplit(os.environ.get("https_proxy", ""))


def answer(client: socket.socket) -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("host.pem")
    with context.wrap_socket(client, server_side=True) as secure:
        for line in secure.makefile("rb"):
            if line == b"\r\n":
                secure.sendall(
                    b"HTTP/1.1 200 OK\r\nContent-Length: 1000\r\n\r\n" + b"x" * 1000
                )


def pour(client: socket.socket) -> None:
    block = bytes(1_000_000)
    for _ in range(MEGABYTES):
        client.sendall(block)


def listen(handle: Callable[[socket.socket], None]) -> int:
    listener = socket.create_server(("127.0.0.1", 0))

    def accept() -> None:
        while True:
            with listener.accept()[0] as client:
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                handle(client)

    threading.Thread(target=accept).start()
    port: int = listener.getsockname()[1]
    return port


def request(port: int) -> float:
    """The median milliseconds of a request on an open connection."""
    host = http.client.HTTPSConnection(
        PROXY.hostname or "localhost", PROXY.port or port
    )
    if PROXY.port:
        host.set_tunnel("localhost", port)
    times = []
    for _ in range(2000):
        started = time.perf_counter()
        host.request("GET", "/", headers={"Authorization": os.environ["API_TOKEN"]})
        assert len(host.getresponse().read()) == 1000
        times.append(time.perf_counter() - started)
    return statistics.median(times) * 1e3


def tunnel(port: int) -> float:
    """Megabytes a second."""
    connection = socket.create_connection(("127.0.0.1", PROXY.port or port))
    if PROXY.port:
        connection.sendall(b"CONNECT localhost:%d HTTP/1.1\r\n\r\n" % port)
    buffer, total, started = bytearray(1 << 20), 0, time.perf_counter()
    while count := connection.recv_into(buffer):
        total += count
    assert total >= MEGABYTES * 1e6
    return MEGABYTES / (time.perf_counter() - started)


if sys.argv[1] == "serve":
    print(listen(answer), listen(pour), flush=True)
else:
    print({"request": request, "tunnel": tunnel}[sys.argv[1]](int(sys.argv[2])))
