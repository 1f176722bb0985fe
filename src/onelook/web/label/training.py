"""Training behind the page, in a process of its own so that it can be cancelled at once."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from onelook.core.config import read_config
from onelook.core.errors import OnelookError
from onelook.core.extras import require_extra
from onelook.core.files import fresh_folder
from onelook.core.run import Run
from onelook.core.units import parse_duration


class Training:
    def __init__(self, folder: Path, config: Path | None, done: Callable[[Run], None]) -> None:
        """`config` is a file of options for `train`, and `done` gets each finished run."""
        self._folder, self._config, self._done = folder, config, done
        self._has_length = bool(config and read_config(config).keys() & {"time", "epochs"})
        self._process: subprocess.Popen[str] | None = None
        self._run, self._state, self._message = Run(Path()), "idle", ""
        self._lock = threading.Lock()

    def start(self, time: str) -> None:
        require_extra("Training", "train")
        flags = [] if self._has_length else [f"--time={parse_duration(time)}s"]
        flags += [f"--config={self._config}"] if self._config else []
        with self._lock:
            if self._state == "running":
                raise OnelookError("Training is already going on.")
            self._run = Run(fresh_folder(None, self._folder.resolve().name or "train"))
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-m",
                    "onelook",
                    "train",
                    self._folder.absolute(),
                    f"--out={self._run.folder}",
                    *flags,
                ],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
                env=os.environ | {"PYTHONUTF8": "1"},
            )
            self._state, self._message = "running", ""
        threading.Thread(target=self._wait, args=(self._process, self._run), daemon=True).start()

    def cancel(self) -> None:
        with self._lock:
            if self._state == "running" and self._process:
                self._state = "idle"
                self._process.kill()
                self._process.wait()

    def status(self) -> dict[str, Any]:
        events = self._run.events() if self._state in ("running", "done") else []
        latest = {key: value for event in events for key, value in event.items()}
        about = {key: latest.get(key) for key in ("progress", "ap50", "train")}
        return {
            "state": self._state,
            "message": self._message,
            "run": str(self._run.folder),
            **about,
        }

    def _wait(self, process: "subprocess.Popen[str]", run: Run) -> None:
        said = process.communicate()[1]
        with self._lock:
            if process is not self._process or self._state != "running":
                return
            try:
                if process.returncode:
                    raise OnelookError(said.rpartition("Error: ")[2].strip()[-1000:])
                self._done(run)
                self._state = "done"
            except OnelookError as error:
                self._state, self._message = "failed", str(error)
