#!/usr/bin/env python3
"""Serves the routes of E2B's code interpreter SDK, on the sandbox's loopback.

Each context is a process. It reads a request as a line of JSON from the descriptor that CORDON_KERNEL
names, and answers there with results and errors, and then an end. Its own output is passed on as it comes.
"""

from __future__ import annotations

import codecs
import contextlib
import json
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
HOME = os.getcwd()
ALIASES = {"js": "javascript", "ts": "typescript", "py": "python", "sh": "bash"}
PROGRAMS = {
    "python": [sys.executable, f"{HERE}/kernel.py"],
    "javascript": ["node", f"{HERE}/kernel.js"],
    "typescript": ["node", f"{HERE}/kernel.js", "typescript"],
    "bash": [sys.executable, f"{HERE}/shell.py"],
    "java": [sys.executable, f"{HERE}/bridge.py", "java", "-XX:TieredStopAtLevel=1", f"{HERE}/Kernel.java"],
    "r": [sys.executable, f"{HERE}/bridge.py", "Rscript", f"{HERE}/kernel.R"],
}
NEEDS = {"javascript": "node", "typescript": "node", "bash": "bash", "java": "jshell", "r": "Rscript"}
Message = dict[str, Any]


class Refusal(Exception):
    """Its arguments are an HTTP status and a message."""


class Context:
    def __init__(self, language: str, cwd: str) -> None:
        self.language = ALIASES.get(language.lower().strip(), language.lower().strip())
        if self.language not in PROGRAMS:
            raise Refusal(400, f"{language} is none of the languages: {', '.join(PROGRAMS)}")
        elif not shutil.which(NEEDS.get(self.language, sys.executable)):
            raise Refusal(400, f"{language} needs {NEEDS[self.language]}, which the service's machine lacks")
        self.id, self.cwd = str(uuid.uuid4()), cwd
        self.turn = threading.Lock()
        self.process: subprocess.Popen[bytes] | None = None
        self.count = 0

    def describe(self) -> Message:
        return {"id": self.id, "language": self.language, "cwd": self.cwd}

    def stop(self) -> None:
        if self.process:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def start(self) -> subprocess.Popen[bytes]:
        self.control, theirs = socket.socketpair()
        with theirs:
            process = subprocess.Popen(
                PROGRAMS[self.language],
                cwd=self.cwd,
                env={**os.environ, "CORDON_KERNEL": str(theirs.fileno())},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        self.process, self.count = process, 0
        return process

    def run(self, request: Message, client: socket.socket) -> Iterator[Message]:
        """Interrupts the code if the client leaves. The caller has the turn, and reads to the end."""
        process = self.process if self.process and self.process.poll() is None else self.start()
        assert process.stdout and process.stderr
        self.count += 1
        yield {"type": "number_of_executions", "execution_count": self.count}
        self.control.sendall(json.dumps(request).encode() + b"\n")
        decoder = codecs.getincrementaldecoder("utf-8")
        streams = {process.stdout.fileno(): ("stdout", decoder("replace")), process.stderr.fileno(): ("stderr", decoder("replace"))}
        watched, heard, ended = [*streams, self.control.fileno(), client.fileno()], bytearray(), 0.0
        # What was printed before the end is in the pipes by then. A process left behind may print for ever.
        while (ready := select.select(watched, [], [], 0 if ended else None)[0]) and not (ended and time.time() > ended + 1):
            for fd in ready:
                data = b"" if fd == client.fileno() else os.read(fd, 1 << 16)
                if not data:
                    watched.remove(fd)
                if fd == client.fileno():
                    if not ended:
                        os.killpg(process.pid, signal.SIGINT)
                elif fd in streams:
                    name, text = streams[fd]
                    # Some programs write a line in pieces.
                    while data and len(data) < 1 << 16 and data[-1:] != b"\n" and select.select([fd], [], [], 0.01)[0] and (more := os.read(fd, 1 << 16)):
                        data += more
                    if data:
                        yield {"type": name, "text": text.decode(data), "timestamp": time.time_ns()}
                elif not data and not ended:
                    ended = time.time()
                    self.stop()
                    yield {"type": "error", "name": "KernelDied", "value": "the interpreter ended, and its state is lost", "traceback": ""}
                else:
                    heard += data
                    if b"\n" in data:
                        *lines, heard = heard.split(b"\n")
                        for message in map(json.loads, lines):
                            if message["type"] == "end":
                                ended = time.time()
                            else:
                                yield message


contexts: dict[str, Context] = {}
defaults: dict[str, Context] = {}


def create(language: str | None, cwd: str | None = None) -> Context:
    context = Context(language or "python", os.path.join(HOME, cwd or HOME))
    contexts[context.id] = context
    return context


def default(language: str | None) -> Context:
    made = Context(language or "python", HOME)
    context = defaults.setdefault(made.language, made)
    return contexts.setdefault(context.id, context)


def find(name: str) -> Context:
    if name not in contexts:
        raise Refusal(404, f"there is no context {name}")
    return contexts[name]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_: Any) -> None:
        pass

    def body(self) -> Message:
        text = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        while "Transfer-Encoding" in self.headers and (chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]):
            text += chunk
        return dict(json.loads(text or "{}"))

    def answer(self, status: int, text: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def execute(self, asked: Message) -> None:
        context = find(asked["context_id"]) if asked.get("context_id") else default(asked.get("language"))
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        with context.turn:
            for message in context.run({"code": asked.get("code", ""), "env": asked.get("env_vars") or {}}, self.connection):
                line = json.dumps(message).encode() + b"\n"
                with contextlib.suppress(OSError):
                    self.wfile.write(b"%x\r\n%s\r\n" % (len(line), line))
        self.wfile.write(b"0\r\n\r\n")

    def serve(self) -> None:
        try:
            asked, route = self.body(), [self.command, *self.path.strip("/").split("/")]
            if route == ["POST", "execute"]:
                return self.execute(asked)
            elif route == ["GET", "contexts"]:
                return self.answer(200, json.dumps([context.describe() for context in list(contexts.values())]))
            elif route == ["POST", "contexts"]:
                return self.answer(200, json.dumps(create(asked.get("language"), asked.get("cwd")).describe()))
            elif route[:2] == ["DELETE", "contexts"] and len(route) == 3:
                contexts.pop(find(route[2]).id).stop()
            elif route[:2] == ["POST", "contexts"] and route[3:] == ["restart"]:
                find(route[2]).stop()
            elif route != ["GET", "health"]:
                raise Refusal(404, "there is no such route")
            self.answer(200, "{}")
        except Refusal as refusal:
            self.answer(*refusal.args)
        except ValueError:
            self.answer(400, "the body is not a JSON object")

    do_GET = do_POST = do_DELETE = serve


if __name__ == "__main__":
    default("python").start()
    with contextlib.suppress(Refusal):
        default("javascript")
    ThreadingHTTPServer(("127.0.0.1", 49999), Handler).serve_forever()
