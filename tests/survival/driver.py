"""Runs the real command line with its file system calls counted, and a fault at the chosen one.

It reads one JSON request a line, and forks for each, so that a trial does not pay for the imports.
"""

import builtins
import ctypes
import errno
import fnmatch
import importlib
import io
import json
import os
import signal
import sys
import threading
import traceback
from datetime import datetime

from retain.archive import flush, mover
from retain.archive.copies import copying
from retain.base import units
from retain.cli import app
from retain.hooks import entry

# Each call, and which of its arguments names the file.
CALLS = {"fsync": 0, "rename": 1, "replace": 1, "link": 1, "unlink": 0, "mkdir": 0, "rmdir": 0, "utime": 0, "chmod": 0}
CALLS["ftruncate"] = 0


class Steps:
    def __init__(self, request):
        self.request = request
        self.matched = 0
        self.lock = threading.Lock()
        self.log = os.open("steps", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)

    def take(self, call, file, before_kill=lambda: None):
        """Comes before the call. Returns whether to corrupt its data."""
        path = os.readlink(f"/proc/self/fd/{file}") if isinstance(file, int) else os.fspath(file)
        if not path.startswith(self.request["home"]):
            return False
        step, fault = f"{call} {path[len(self.request['home']) + 1 :]}", self.request["fault"]
        with self.lock:
            os.write(self.log, f"{step}\n".encode())
            if not fault or not fnmatch.fnmatchcase(step, self.request["on"]):
                return False
            self.matched += 1
            is_struck = (
                self.matched >= self.request["at"] if self.request["lasting"] else self.matched == self.request["at"]
            )
            if not is_struck:
                return False
            if fault == "pause":
                os.write(self.request["replies"], b"paused\n")
                os.read(0, 1)
            elif fault.startswith("SIG"):
                if fault == "SIGKILL":
                    before_kill()
                os.kill(os.getpid(), getattr(signal, fault))
            elif fault != "corrupt":
                raise OSError(getattr(errno, fault), os.strerror(getattr(errno, fault)), path)
            return fault == "corrupt"


def count(steps):
    def counted(name, real):
        def call(*arguments, **keys):
            steps.take(name, arguments[CALLS[name]])
            return real(*arguments, **keys)

        return call

    class File(io.FileIO):
        def write(self, data):
            write = super().write
            corrupt = steps.take("write", self.fileno(), before_kill=lambda: write(data[: len(data) // 2]))
            return write(bytes([data[0] ^ 1]) + bytes(data[1:]) if corrupt else data)

        def read(self, size=-1):
            steps.take("read", self.fileno())
            return super().read(size)

    class Library(ctypes.CDLL):
        def syncfs(self, descriptor):
            try:
                steps.take("syncfs", descriptor)
            except OSError as error:
                ctypes.set_errno(error.errno)
                return -1
            return self["syncfs"](descriptor)

        def renameat2(self, *arguments):
            try:
                if not steps.request["exchange"]:
                    raise OSError(errno.EINVAL, "This volume cannot exchange two names")
                steps.take("exchange", os.fsdecode(arguments[3]))
            except OSError as error:
                ctypes.set_errno(error.errno)
                return -1
            return self["renameat2"](*arguments)

    def open_file(path, mode="r", buffering=-1, **keys):
        return real_open(path, mode, buffering, **keys) if buffering else File(path, mode.replace("b", ""), **keys)

    def open_descriptor(path, flags, *more, **keys):
        if flags & (os.O_CREAT | os.O_RDWR):
            steps.take("open", path)
        return real_descriptor(path, flags, *more, **keys)

    real_open, real_descriptor = builtins.open, os.open
    builtins.open, os.open, ctypes.CDLL = open_file, open_descriptor, Library
    for name in CALLS:
        setattr(os, name, counted(name, getattr(os, name)))


def command(request):
    os.environ.clear()
    os.environ.update(request["environment"])
    os.chdir(request["scratch"])
    request["replies"] = os.dup(1)
    for number, name in ((1, "out"), (2, "err")):
        os.dup2(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), number)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored
    signal.alarm(60)  # a hang fails the trial
    mover.WORKERS, mover._BATCH_FILES = request["workers"], request["batch"]
    copying.WORKERS = request["workers"]
    flush.can_sync_volume = lambda kind: request["syncfs"]
    if request["now"]:
        units.now = lambda: datetime.fromisoformat(request["now"])
    exec(request["sabotage"], {})
    count(Steps(request))
    os.chdir(request["folder"] or request["scratch"])
    if request["words"][0] == "hook":
        sys.stdin = io.TextIOWrapper(io.BytesIO(json.dumps(request["call"]).encode()))
        entry.main(request["words"][1:])
        return 0
    return app.run(request["words"])


def serve():
    for module in ("filelock", "dulwich.pack", "retain.hooks.events", "retain.hooks.prompt"):
        importlib.import_module(module)
    app.build([])  # imports every command
    for line in sys.stdin:
        child = os.fork()
        if not child:
            code = 70
            try:
                code = command(json.loads(line))
            except BaseException:
                traceback.print_exc()
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(code)
        os.write(1, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


if __name__ == "__main__":
    serve()
