"""Lets hermesd use Modal's SDK. All policy is in hermesd.

The bridge listens on the Unix socket that its argument names, until stdin closes. Each
connection starts with a line of JSON and is answered with one, which may be an `error`:

create  Makes a sandbox that lasts as long as the connection. A second line asks for a
        snapshot.
errors  Gives an id. The connection then carries the stderr of the exec that names it.
exec    Starts a program. The connection then carries its stdin and stdout.

A connection for each stream leaves back-pressure to the kernel.
"""

import asyncio
import json
import os
import signal
import sys
from asyncio import StreamReader, StreamWriter
from collections.abc import AsyncIterable
from contextlib import suppress
from typing import Any
from uuid import uuid4

import modal
import modal.config

Message = dict[str, Any]

APP = "hermes-agent"
OLDEST_SDK = (1, 7)
CHUNK_BYTES = 256 * 1024
CREDENTIALS = ("token_id", "access_token", "oauth_refresh_token", "oidc_token_file")

# The sandbox's main process, so that it ends by itself once the heartbeats stop.
# Modal's idle timeout would not do: any command that is left counts as activity.
AWAIT_HEARTBEATS = 'while read -r -t "$0" _; do :; done'

sandboxes: dict[str, modal.Sandbox] = {}
error_streams: dict[str, StreamWriter] = {}
owners: set[asyncio.Task[None]] = set()


def describe(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "Modal did not answer in time"
    return f"{type(error).__name__}: {error}"


def reply(writer: StreamWriter, **message: object) -> None:
    writer.write(json.dumps(message).encode() + b"\n")


async def terminate(sandbox: modal.Sandbox) -> None:
    # If this fails, the lack of heartbeats ends it.
    with suppress(Exception):
        await asyncio.wait_for(sandbox.terminate.aio(), 10)
    with suppress(Exception):
        await sandbox.detach.aio()  # type: ignore[no-untyped-call]


async def remove(sandbox: modal.Sandbox, directory: str) -> None:
    process = await sandbox.exec.aio("rm", "-rf", "--", directory)
    if await process.wait.aio() != 0:
        raise RuntimeError(f"{directory} could not be removed")


async def boot(app: modal.App, image: modal.Image, request: Message) -> modal.Sandbox:
    cpu, memory = request["cpu"], request["memory"]
    sandbox = await modal.Sandbox.create.aio(
        *("bash", "-c", AWAIT_HEARTBEATS, str(request["lease"])),
        app=app,
        image=image,
        timeout=request["lifetime"],
        cpu=(cpu, cpu) if cpu else None,
        memory=(memory, memory) if memory else None,
    )
    try:
        # This also shows that the image can run a command.
        await remove(sandbox, request["private"])
    except BaseException:
        await terminate(sandbox)
        raise
    return sandbox


async def create(request: Message) -> tuple[modal.Sandbox, str | None]:
    """Also returns why the snapshot was not used."""
    app = await modal.App.lookup.aio(APP, create_if_missing=True)
    restore_error = None
    if request["snapshot"]:
        try:
            snapshot = modal.Image.from_id(request["snapshot"])
            return await boot(app, snapshot, request), None
        except (modal.Error, RuntimeError, OSError) as error:
            restore_error = describe(error)
    image = modal.Image.from_registry(request["image"]).entrypoint([])
    return await boot(app, image, request), restore_error


async def send_heartbeats(sandbox: modal.Sandbox, lease: float) -> None:
    while True:
        await asyncio.sleep(lease / 5)
        with suppress(Exception):
            sandbox.stdin.write(b"\n")
            await asyncio.wait_for(sandbox.stdin.drain.aio(), lease / 2)


async def take_snapshot(sandbox: modal.Sandbox, private: str) -> str:
    await remove(sandbox, private)
    return (await sandbox.snapshot_filesystem.aio(ttl=None)).object_id


async def own(request: Message, reader: StreamReader, writer: StreamWriter) -> None:
    sandbox, restore_error = await asyncio.wait_for(
        create(request), request["create_seconds"]
    )
    name = uuid4().hex
    sandboxes[name] = sandbox
    heartbeats = asyncio.create_task(send_heartbeats(sandbox, request["lease"]))
    try:
        reply(writer, id=name, restore_error=restore_error)
        if await reader.readline():
            reply(writer, id=await take_snapshot(sandbox, request["private"]))
    finally:
        heartbeats.cancel()
        del sandboxes[name]
        await terminate(sandbox)


async def lend_for_errors(reader: StreamReader, writer: StreamWriter) -> None:
    name = uuid4().hex
    error_streams[name] = writer
    try:
        reply(writer, id=name)
        await reader.read(1)
    finally:
        del error_streams[name]


async def copy_input(
    reader: StreamReader, stdin: modal.io_streams.StreamWriter
) -> None:
    with suppress(Exception):
        with suppress(ConnectionError):
            while chunk := await reader.read(CHUNK_BYTES):
                stdin.write(chunk)
                await stdin.drain.aio()
        stdin.write_eof()
        await stdin.drain.aio()
    # The program may have ended early, and whoever writes must not be left waiting.
    with suppress(ConnectionError):
        while await reader.read(CHUNK_BYTES):
            pass


async def copy_output(source: AsyncIterable[bytes], writer: StreamWriter) -> None:
    # hermesd knows a stream that was cut short by its missing last frame.
    with suppress(Exception):
        async for chunk in source:
            writer.write(chunk)
            await writer.drain()
    with suppress(OSError):
        writer.write_eof()


async def execute(request: Message, reader: StreamReader, writer: StreamWriter) -> None:
    errors = error_streams[request["errors"]]
    process = await sandboxes[request["sandbox"]].exec.aio(*request["argv"], text=False)
    reply(writer)
    await asyncio.gather(
        copy_input(reader, process.stdin),
        copy_output(process.stdout, writer),
        copy_output(process.stderr, errors),
    )


async def serve(reader: StreamReader, writer: StreamWriter) -> None:
    try:
        request = json.loads(await reader.readline())
        if request["do"] == "create":
            owner = asyncio.create_task(own(request, reader, writer))
            owners.add(owner)
            owner.add_done_callback(owners.discard)
            await owner
        elif request["do"] == "errors":
            await lend_for_errors(reader, writer)
        else:
            await execute(request, reader, writer)
    except Exception as error:  # noqa: BLE001 - hermesd shows it to the user
        reply(writer, error=describe(error))
    finally:
        writer.close()


def unusable() -> str | None:
    version = modal.__version__
    if tuple(int(part) for part in version.split(".")[:2]) < OLDEST_SDK:
        return f"Modal's SDK {version} is too old; run `pip install --upgrade modal`"
    if not any(modal.config.config.get(name) for name in CREDENTIALS):
        return (
            "there is no Modal token; set MODAL_TOKEN_ID and MODAL_TOKEN_SECRET "
            "with `hermesctl config set`, or run `modal token new` as the daemon's user"
        )
    return None


async def main(socket: str) -> None:
    if problem := unusable():
        print(json.dumps({"error": problem}), flush=True)
        return
    server = await asyncio.start_unix_server(serve, socket, limit=CHUNK_BYTES)
    print("{}", flush=True)
    await asyncio.to_thread(sys.stdin.read)
    server.close()
    with suppress(OSError):
        os.unlink(socket)
    await asyncio.gather(*owners, return_exceptions=True)
    # Streams that the SDK still retries would hold up an orderly exit.
    os._exit(0)


if __name__ == "__main__":
    # When the daemon dies, the time until SIGKILL goes to ending its sandboxes.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    asyncio.run(main(sys.argv[1]))
