"""A run's folder from start to end: choosing it, holding it, and going on with a stopped one."""

import json
import logging
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock

from onelook.core.config import Config, parse_config
from onelook.core.errors import OnelookError
from onelook.core.files import fresh_folder
from onelook.core.run import Event, Run
from onelook.data.dataset import Dataset
from onelook.training.checkpoint import Checkpoint
from onelook.training.job import Job
from onelook.training.team import Team, joined

log = logging.getLogger("onelook")


def train(
    load: Callable[[Config], Dataset],
    name: str,  # for the folder, if the user gave none
    options: Mapping[str, Any],
    started: float,
    listener: Callable[[], AbstractContextManager[Callable[[Event], None]]],
) -> Run:
    config = Config.of(options)
    with joined() as team:
        return _take_part(team, load, name, config, started, listener)


def _take_part(
    team: Team,
    load: Callable[[Config], Dataset],
    name: str,
    config: Config,
    started: float,
    listener: Callable[[], AbstractContextManager[Callable[[Event], None]]],
) -> Run:
    """A function of its own, so that the job has let go of the team before that parts."""
    stopped = _stopped(config, name) if team.leads and config.run.resume else None
    with _held(stopped):
        saved = team.share(stopped.config.read_bytes() if stopped else b"")
        if saved:
            config = config.resuming(parse_config(saved.decode(), "config.yaml"))
        if team.agree([bool(stopped and stopped.is_finished)])[0]:
            log.info("That run has already finished.")
            return stopped or Run(Path())
        if team.leads and not stopped:
            fresh_folder(config.run.out, name)  # refuse a used folder before the slow parts
        job = Job(load(config), config, started, team, _earlier(stopped, team))
        if not team.leads:
            job.follow()
            return Run(Path(os.fsdecode(team.share(b""))))
        run = stopped or Run.create(fresh_folder(config.run.out, name), config.text())
        with _held(None if stopped else run), listener() as listen:
            _lead(job, run, listen)
        team.share(os.fsencode(run.folder))
        return run


def _lead(job: Job, run: Run, listen: Callable[[Event], None]) -> None:
    try:
        job.lead(run, listen)
    except OSError as error:
        raise OnelookError(
            f"{run.folder} could not be written: {error.strerror or error}. Once that is mended, "
            f"the same command with --resume --out {run.folder} goes on from the last checkpoint."
        ) from error


def _stopped(config: Config, name: str) -> Run | None:
    if config.run.out:
        runs = [Run(config.run.out)]
    else:
        named = (
            p
            for p in Path("runs").glob("*")
            if re.fullmatch(rf"{re.escape(name)}(-\d{{1,3}})?", p.name)
        )
        latest_first = map(Run, sorted(named, key=lambda folder: -folder.stat().st_mtime))
        runs = [run for run in latest_first if not run.is_finished]
    if not (run := next((run for run in runs if run.config.is_file()), None)):
        log.warning("There is no run to resume there, so a new one starts.")
    return run


def _earlier(
    stopped: Run | None, team: Team
) -> tuple[Checkpoint, dict[str, dict[str, str]]] | None:
    usable = stopped if stopped and stopped.checkpoint.is_file() else None
    data = team.share(usable.checkpoint.read_bytes() if usable else b"")
    split = json.loads(team.share(json.dumps(usable and usable.split()).encode()))
    return (Checkpoint.unpack(data, usable and usable.checkpoint), split) if data else None


@contextmanager
def _held(run: Run | None) -> Iterator[None]:
    """The system lets go of the lock when a process dies, so a killed run can be taken up."""
    if run is None:
        yield
        return
    lock = filelock.FileLock(path := run.folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise OnelookError(f"{run.folder} is still being trained by another process.") from None
    try:
        for leftover in run.folder.rglob(".*.partial"):
            leftover.unlink()
        yield
    finally:
        lock.release()
        with suppress(OSError):
            path.unlink()
