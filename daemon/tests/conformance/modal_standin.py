"""Answers Modal's SDK on loopback. Argument: a directory to keep its state in.

A sandbox is a mount and PID namespace whose /root is `sandboxes/ID`, and a snapshot is a
copy of that in `snapshots/ID`. `requests` logs every request but for stdin's bytes. As
on Modal, nothing ends because a client went away. While `lag` exists, stderr comes late.
"""

import asyncio
import base64
import json
import shutil
import socket
import sys
import time
from asyncio.subprocess import PIPE
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from google.protobuf.json_format import MessageToDict
from google.protobuf.message_factory import GetMessageClass
from grpclib import GRPCError, Status
from grpclib.const import Cardinality, Handler
from grpclib.server import Server
from modal_proto import api_pb2, task_command_router_pb2

STATE = Path(sys.argv[1])
ENVIRONMENT = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": "/root"}
ENTER = 'mount --bind "$0" /root && echo mounted && exec "$@"'
STDOUT = task_command_router_pb2.TASK_EXEC_STDIO_FILE_DESCRIPTOR_STDOUT


def token():
    claims = json.dumps({"exp": int(time.time()) + 86400}).encode()
    return f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.unsigned"


def record(request):
    with open(STATE / "requests", "a") as log:
        print(json.dumps(request), file=log)


async def start(*argv):
    process = await asyncio.create_subprocess_exec(
        *argv, env=ENVIRONMENT, cwd="/", stdin=PIPE, stdout=PIPE, stderr=PIPE
    )
    process.written = 0
    return process


async def write(process, request):
    """A write that is tried again repeats bytes, which its offset gives away."""
    fresh = request.data[process.written - request.offset :]
    process.written += len(fresh)
    try:
        process.stdin.write(fresh)
        await process.stdin.drain()
    except ConnectionError:
        raise GRPCError(Status.FAILED_PRECONDITION, "stdin is closed") from None
    if request.eof:
        process.stdin.close()
    return {}


class Modal:
    def __init__(self, url):
        self.url = url
        self.sandboxes = {}
        self.execs = {}

    def running(self, task_id):
        sandbox = self.sandboxes[task_id[3:-1]]
        if sandbox.returncode is not None:
            raise GRPCError(Status.NOT_FOUND, "the sandbox has ended")
        return sandbox

    async def AppGetOrCreate(self, request):
        return {"app_id": "ap-1"}

    async def EnvironmentGetOrCreate(self, request):
        settings = {"image_builder_version": "2025.06"}
        metadata = {"name": "main", "settings": settings}
        return {"environment_id": "en-1", "metadata": metadata}

    async def AuthTokenGet(self, request):
        return {"token": token()}

    async def ImageGetOrCreate(self, request):
        success = {"status": api_pb2.GenericResult.GENERIC_STATUS_SUCCESS}
        return {"image_id": "im-base", "result": success}

    async def ImageFromId(self, request):
        if not (STATE / "snapshots" / request.image_id).is_dir():
            raise GRPCError(Status.NOT_FOUND, "no such image")
        return {"image_id": request.image_id}

    async def SandboxCreateV2(self, request):
        name = "01" + uuid4().hex[:24].upper()
        root, image = STATE / "sandboxes" / name, request.definition.image_id
        if image == "im-base":
            root.mkdir(parents=True)
        else:
            shutil.copytree(STATE / "snapshots" / image, root, symlinks=True)
        sandbox = await start(
            *("unshare", "--pid", "--mount-proc", "--kill-child"),
            *("sh", "-c", ENTER, root, *request.definition.entrypoint_args),
        )
        if await sandbox.stdout.readline() != b"mounted\n":
            reason = (await sandbox.stderr.read()).decode()
            raise GRPCError(Status.FAILED_PRECONDITION, reason)
        sandbox.root = root
        self.sandboxes[name] = sandbox
        return {
            "sandbox_id": f"sb-{name}",
            "task_id": f"ta-{name}V",
            "command_router_access": {"jwt": token(), "url": self.url},
        }

    async def SandboxTerminateV2(self, request):
        with suppress(ProcessLookupError):
            self.sandboxes[request.sandbox_id[3:]].kill()
        return {}

    async def SandboxStdinWriteV2(self, request):
        return await write(self.running(request.task_id), request)

    async def TaskSnapshotFilesystem(self, request):
        image = f"im-{uuid4().hex}"
        root = self.running(request.task_id).root
        shutil.copytree(root, STATE / "snapshots" / image, symlinks=True)
        return {"image_id": image}

    async def TaskExecStart(self, request):
        spaces = f"/proc/{self.running(request.task_id).pid}/ns"
        self.execs[request.exec_id] = await start(
            *("nsenter", f"--mount={spaces}/mnt", f"--pid={spaces}/pid_for_children"),
            *("setsid", *request.command_args),
        )
        return {}

    async def TaskExecStdinWrite(self, request):
        return await write(self.execs[request.exec_id], request)

    async def TaskExecStdioRead(self, request):
        process = self.execs[request.exec_id]
        stream = process.stdout if request.file_descriptor == STDOUT else process.stderr
        while data := await stream.read(65536):
            if stream is process.stderr and (STATE / "lag").exists():
                await asyncio.sleep(0.5)
            yield {"data": data}

    async def TaskExecWait(self, request):
        return {"code": await self.execs[request.exec_id].wait()}

    def handler(self, method):
        answer = getattr(self, method.name)
        Request = GetMessageClass(method.input_type)
        Response = GetMessageClass(method.output_type)

        async def handle(stream):
            request = await stream.recv_message()
            secret = stream.metadata.get("x-modal-token-secret")
            if method.name == "AppGetOrCreate" and secret != "made-up-modal-secret":
                raise GRPCError(Status.UNAUTHENTICATED, "the token is not valid")
            fields = MessageToDict(request, preserving_proto_field_name=True)
            fields.pop("data", None)
            record({"call": method.name, **fields})
            if method.server_streaming:
                async for part in answer(request):
                    await stream.send_message(Response(**part))
            else:
                await stream.send_message(Response(**await answer(request)))

        cardinality = Cardinality((method.client_streaming, method.server_streaming))
        return Handler(handle, cardinality, Request, Response)

    def __mapping__(self):
        return {
            f"/{service.full_name}/{method.name}": self.handler(method)
            for module in (api_pb2, task_command_router_pb2)
            for service in module.DESCRIPTOR.services_by_name.values()
            for method in service.methods
            if hasattr(self, method.name)
        }


async def main():
    STATE.mkdir(parents=True, exist_ok=True)
    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    server = Server([Modal(url)])
    await server.start(sock=listener)
    (STATE / "url").write_text(url)
    print("listening", flush=True)
    await server.wait_closed()


asyncio.run(main())
