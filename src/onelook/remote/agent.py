"""The server's side. It is sent as text, and must run on any Python 3.8 with nothing installed.

A request is a line of JSON, and so is its answer; a file's bytes follow the line that sizes them.
In its folder, `files/` holds uploads by SHA-256, `envs/` what pip installed, and `jobs/` the jobs.
"""

from __future__ import annotations

import fcntl
import glob
import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import IO, Any

VERSION = 1  # of job.json
READY = b"onelook agent ready"
_PYTHONS = ("python3", "python", "python3.11", "python3.12", "python3.13", "python3.14")
_CONDAS = ("~/*conda*/bin/python", "/opt/conda/bin/python", "~/*conda*/envs/*/bin/python")
_ASK = """import importlib.util, json, site, sys
print(json.dumps([sys.version_info >= (3, 11), bool(importlib.util.find_spec("torch")),
    [p for p in sys.path if p.endswith("-packages")]]))"""


class Refusal(Exception):
    pass


class Agent:
    def __init__(self, folder: str, source: str) -> None:
        self.home, self.source = Path(folder).expanduser().absolute(), source
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)  # a rented server may be shared
        for name in ("files", "envs", "jobs"):
            (self.home / name).mkdir(mode=0o700, exist_ok=True)

    def missing(self, digests: list[str]) -> list[str]:
        return [digest for digest in digests if not (self.home / "files" / digest).exists()]

    def put(self, digest: str, size: int) -> None:
        data = sys.stdin.buffer.read(size)
        if hashlib.sha256(data).hexdigest() != digest:
            raise Refusal("A file changed while it was being sent. Try again.")
        _write(self.home / "files" / digest, data)

    def create(self, job: str, about: dict[str, Any], files: dict[str, str]) -> bool:
        folder = self.home / "jobs" / job
        if not (folder / "job.json").exists():  # it is, if only our answer was lost
            shutil.rmtree(folder, ignore_errors=True)
            for name, digest in files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).symlink_to(self.home / "files" / digest)
            _write(folder / "agent.py", self.source.encode())
            _write(folder / "job.json", json.dumps(dict(about, version=VERSION)).encode())
        return True

    def start(self, job: str) -> bool:
        folder = self.home / "jobs" / job
        with (folder / "lock").open("w") as lock, (folder / "log.txt").open("ab") as log:
            if _take(lock):  # the job inherits it, and holds it for as long as it lives
                (folder / "exit").unlink(missing_ok=True)
                process = subprocess.Popen(
                    [sys.executable, "agent.py"],
                    cwd=folder,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[lock.fileno()],
                    start_new_session=True,
                )
                _write(folder / "pid", str(process.pid).encode())
        return True

    def jobs(self) -> list[dict[str, Any]]:
        """Oldest first."""
        found = []
        for file in sorted(self.home.glob("jobs/*/job.json"), key=lambda f: f.stat().st_mtime):
            about, events = (
                json.loads(file.read_bytes()),
                _lines(file.parent / "run/events.jsonl", 0)[0],
            )
            scored = [
                event for event in map(json.loads, events) if "progress" in event or "ap" in event
            ]
            latest = {key: value for event in scored for key, value in event.items()}
            found.append(
                {
                    "job": file.parent.name,
                    **{key: about[key] for key in ("name", "data", "options")},
                    "state": _state(file.parent),
                    "progress": latest.get("progress", 0),
                    "ap": latest.get("ap"),
                }
            )
        return found

    def news(self, job: str, log_at: int, events_at: int) -> dict[str, Any]:
        folder = self.home / "jobs" / job
        state = _state(folder)  # first, so that nothing written before the end is missed
        log, log_at = _lines(folder / "log.txt", log_at)
        events, events_at = _lines(folder / "run/events.jsonl", events_at)
        return {"state": state, "log": log, "events": events, "at": [log_at, events_at]}

    def stop(self, job: str) -> bool:
        folder = self.home / "jobs" / job
        if running := _state(folder) == "running":
            os.killpg(int((folder / "pid").read_text()), signal.SIGTERM)
        return running

    def results(self, job: str) -> list[str]:
        run = self.home / "jobs" / job / "run"
        files = (path for path in sorted(run.rglob("*")) if path.is_file())
        return [path.relative_to(run).as_posix() for path in files if not path.name.startswith(".")]

    def get(self, job: str, name: str) -> bytes:
        return (self.home / "jobs" / job / "run" / name).read_bytes()


def serve(source: str) -> None:
    out = sys.stdout.buffer
    out.write(b"\n" + READY + b"\n")  # after whatever the login scripts have printed
    out.flush()
    agent, folder = None, json.loads(sys.stdin.buffer.readline())
    for line in iter(sys.stdin.buffer.readline, b""):
        request, data = json.loads(line), b""
        try:
            agent = agent or Agent(folder, source)
            answer = getattr(agent, request.pop("do"))(**request)
            if isinstance(answer, bytes):
                data, answer = answer, len(answer)
            reply = {"answer": answer}
        except (OSError, Refusal) as error:
            reply = {"error": str(error)}
        if reply != {"answer": None}:  # uploads are not answered, so they need no round trips
            out.write(json.dumps(reply).encode() + b"\n" + data)
            out.flush()
        if "error" in reply:
            return


def work() -> None:
    """A job's own process, in its folder: set Python up, then train."""
    signal.signal(signal.SIGTERM, lambda *_: None)  # it is for the training, which ends in order
    about, code = json.loads(Path("job.json").read_bytes()), 1
    try:
        python = _environment(
            Path.cwd().parents[1] / "envs", about["python"], about["requirements"]
        )
        variables = dict(os.environ, **about["variables"], PYTHONPATH="source", PYTHONUTF8="1")
        code = subprocess.run([python, "-m", "onelook.api.remote_job"], env=variables).returncode
    except (Refusal, OSError, subprocess.CalledProcessError) as error:
        print(f"Error: {error}")
    _write(Path("exit"), str(code).encode())


def _environment(envs: Path, chosen: str | None, requirements: list[str]) -> Path:
    """Made once, on top of the server's own packages: its PyTorch suits its driver."""
    home = envs / hashlib.sha256(repr((chosen, requirements)).encode()).hexdigest()[:16]
    with (envs / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (home / "ready").exists():
            base, packages = _find_python(chosen)
            print(f"Setting up onelook on the server with {base}, once.", flush=True)
            subprocess.run([base, "-m", "venv", "--clear", "--without-pip", home], check=True)
            site = next(home.glob("lib/*/site-packages"))
            _write(site / "server.pth", os.fsencode("\n".join(packages)))
            pip = [
                str(home / "bin/python"),
                "-m",
                "pip",
                "install",
                "-q",
                "--disable-pip-version-check",
            ]
            if subprocess.run([*pip, *requirements]).returncode:
                raise Refusal("pip failed on the server. Its message above says why.")
            _write(home / "ready", b"")
    return home / "bin/python"


def _find_python(chosen: str | None) -> tuple[str, list[str]]:
    places = [
        path for pattern in _CONDAS for path in sorted(glob.glob(os.path.expanduser(pattern)))
    ]
    fitting = []
    for name in [os.path.expanduser(chosen)] if chosen else [*_PYTHONS, *places]:
        python = shutil.which(name)
        asked = python and subprocess.run([python, "-c", _ASK], capture_output=True)
        if python and asked and not asked.returncode:
            new_enough, has_torch, packages = json.loads(asked.stdout.splitlines()[-1])
            fitting += [(has_torch, python, packages)] * new_enough
    if not fitting:
        raise Refusal(
            "The server has no Python of 3.11 or newer where onelook looked. Install one there "
            "(conda create -n onelook python=3.12), or give its path as --remote-python."
        )
    return max(fitting, key=lambda found: found[0])[1:]


def _state(folder: Path) -> str:
    with (folder / "lock").open("w") as lock:
        if not _take(lock):
            return "running"
    if not (folder / "exit").exists():
        return "killed"
    if (folder / "exit").read_text() != "0":
        return "failed"
    return "stopped" if (folder / "run/checkpoint.safetensors").exists() else "finished"


def _take(lock: IO[str]) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _lines(path: Path, start: int) -> tuple[list[str], int]:
    """The whole lines from a byte on, and where they end."""
    if not path.exists():
        return [], start
    with path.open("rb") as file:
        start = min(start, path.stat().st_size)  # a resumed run forgets its last events
        file.seek(start)
        *lines, rest = file.read().split(b"\n")
        return [line.decode(errors="replace") for line in lines], file.tell() - len(rest)


def _write(path: Path, data: bytes) -> None:
    partial = path.with_name(f".{os.getpid()}.partial")
    partial.write_bytes(data)
    partial.replace(path)


if __name__ == "__main__":
    work()
