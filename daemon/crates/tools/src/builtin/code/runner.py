"""Runs one execute_code script. The job is the first line of stdin, as JSON."""

from __future__ import annotations

import sys

# A project's own json.py or token.py must not shadow what this file and hermes_tools import.
PROJECT_PATH = sys.path[:]
SAFE_PATH = [entry for entry in sys.path if entry]
sys.path[:] = SAFE_PATH


def main() -> None:
    import json
    import linecache
    import os
    import traceback
    import types

    # The script and its children find stdin empty; the real one carries the tools' results.
    replies = os.fdopen(os.dup(0), "rb")
    with open(os.devnull, "rb") as null:
        os.dup2(null.fileno(), 0)
    job = json.loads(replies.readline())

    def load(name: str, filename: str, source: str) -> types.ModuleType:
        module = sys.modules[name] = types.ModuleType(name)
        module.__file__ = filename
        linecache.cache[filename] = (
            len(source),
            None,
            source.splitlines(True),
            filename,
        )
        code = compile(source, filename, "exec", dont_inherit=True)
        exec(code, module.__dict__)  # noqa: S102 - running it is the purpose
        return module

    tools = load("hermes_tools", "hermes_tools.py", job["module"])
    tools._connect(job["tools"], job["marker"], replies)

    if job["strict"]:
        import atexit
        import shutil
        import signal
        import tempfile

        scratch = tempfile.mkdtemp(prefix="hermesd-script-")
        atexit.register(shutil.rmtree, scratch, ignore_errors=True)
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        os.chdir(scratch)

    sys.path[:] = PROJECT_PATH
    sys.argv[:] = ["script.py"]
    try:
        load("__main__", "script.py", job["code"])
    except Exception as error:  # noqa: BLE001 - reported without this file's frames
        sys.path[:] = SAFE_PATH
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != "script.py":
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        sys.exit(1)


main()
