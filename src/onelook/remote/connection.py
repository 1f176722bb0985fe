"""Talking to the agent through the OpenSSH client, which brings the user's own settings.

It asks for passwords and checks host keys itself, so no secret passes through onelook. The
remote shell only ever sees one fixed command: all names travel as JSON.
"""

import json
import os
import re
import shlex
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from importlib import resources
from typing import IO, Any, Self

from onelook.core.errors import OnelookError

_READY = b"onelook agent ready"
_LOAD = (
    "import sys,json;s=json.loads(sys.stdin.buffer.readline());g=dict();exec(s,g);g[sys.argv[1]](s)"
)
# Rented servers often have Python only in conda, which a command over SSH does not activate.
_COMMAND = (
    "sh -c 'for p in python3 python ~/*conda*/bin/python /opt/conda/bin/python; do "
    f'command -v "$p" >/dev/null && exec "$p" -c "{_LOAD}" serve; done; '
    "echo The server has no Python. >&2'"
)
_ADDRESS = re.compile(
    r"((?:[^\s@-][^\s]*@)?(?:\[[\w:.%]+\]|[^\s@:/-][^\s@:/]*))(?::(\d{1,5}))?(?::([/~].*))?"
)
_ALIVE = (
    "ServerAliveInterval=10",
    "ServerAliveCountMax=3",
    "ConnectTimeout=20",
    "RemoteCommand=none",
)


class Lost(OnelookError):
    """The connection could not be made, or broke."""


@dataclass(frozen=True)
class Address:
    host: str  # as ssh takes it
    port: str | None
    folder: str

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (match := _ADDRESS.fullmatch(text)):
            raise OnelookError(
                f"{text!r} is not a server. Give a name from ~/.ssh/config, or USER@HOST, "
                "perhaps with a port and a folder: root@gpu.example.com:2222:/data"
            )
        folder = f"{match[3].rstrip('/')}/.onelook" if match[3] else "~/.onelook"
        return cls(re.sub(r"[\[\]]", "", match[1]), match[2], folder)


class Connection:
    def __init__(self, address: Address) -> None:
        self._host = address.host
        ssh = shlex.split(os.environ.get("ONELOOK_SSH", "ssh"), posix=os.name != "nt")
        options = [word for option in _ALIVE for word in ("-o", option)]
        port = ["-p", address.port] if address.port else []
        self._said = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the connection)
        try:
            self._ssh = subprocess.Popen(
                [*ssh, "-T", *options, *port, "--", address.host, _COMMAND],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._said,
            )
        except FileNotFoundError:
            raise OnelookError(
                "The ssh command was not found. Install the OpenSSH client; on Windows it is "
                "among the optional features in Settings."
            ) from None
        assert self._ssh.stdin and self._ssh.stdout
        self._out: IO[bytes] = self._ssh.stdin
        self._in: IO[bytes] = self._ssh.stdout
        self._send(resources.files("onelook.remote").joinpath("agent.py").read_text("utf-8"))
        if not any(line.strip() == _READY for line in self._in):
            raise self._lost()
        self._send(address.folder)

    def ask(self, do: str, **arguments: Any) -> Any:
        self._send({"do": do, **arguments})
        return self._answer()

    def put(self, digest: str, data: bytes) -> None:
        """Not answered, unless it fails."""
        if not self._send({"do": "put", "digest": digest, "size": len(data)}, data):
            self._answer()

    def get(self, job: str, name: str) -> bytes:
        size = self.ask("get", job=job, name=name)
        if len(data := self._in.read(size)) != size:
            raise self._lost()
        return data

    def close(self) -> None:
        self._ssh.terminate()
        for stream in (self._out, self._in, self._said):
            with suppress(OSError):
                stream.close()
        self._ssh.wait()

    def _send(self, value: Any, data: bytes = b"") -> bool:
        try:
            self._out.write(json.dumps(value).encode() + b"\n" + data)
            self._out.flush()
        except OSError:  # what is left to read says why
            return False
        return True

    def _answer(self) -> Any:
        if not (line := self._in.readline()).endswith(b"\n"):
            raise self._lost()
        if "error" in (reply := json.loads(line)):
            raise OnelookError(f"{self._host} says: {reply['error']}")
        return reply["answer"]

    def _lost(self) -> Lost:
        with suppress(subprocess.TimeoutExpired):
            self._ssh.wait(2)
        self._said.seek(0)
        said = self._said.read().decode(errors="replace").strip()[-1500:]
        self.close()
        return Lost(f"There is no connection to {self._host}. {said}".strip())
