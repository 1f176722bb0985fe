"""Training on a server, and looking after the jobs there."""

import re
import secrets
import time
from pathlib import Path
from typing import Any

from onelook.api.console import log, show_messages, track
from onelook.api.progress import RunDisplay
from onelook.api.reading import open_dataset
from onelook.core.catalogue import entry
from onelook.core.config import Config
from onelook.core.errors import OnelookError
from onelook.core.files import PathLike, fresh_folder
from onelook.core.run import Run
from onelook.core.units import count
from onelook.data.dataset import Dataset
from onelook.models.recipe import Recipe
from onelook.remote.connection import Lost
from onelook.remote.parcel import Parcel, pack
from onelook.remote.server import Server


def train_on(address: str, data: PathLike | Dataset, config: Config, name: str) -> Run:
    out = config.run.out
    fresh_folder(out, name)
    Recipe().but(config.recipe, config.augment)  # refuse here what the server would
    parcel = pack(open_dataset(data, config.reading), config, name)
    if parcel.about["options"]["model"] == config.model:  # no file was sent for it
        entry(config.model)
    if config.run.resume:
        with Server(address) as server:
            return _see_through(server, _resume(server, parcel, config), out)

    plain = re.sub(r"[^a-zA-Z0-9]+", "-", name).strip("-")[:30] or "job"
    job = f"{plain}-{time.strftime('%m%d-%H%M')}-{secrets.token_hex(2)}"
    with Server(address) as server:
        sent = server.send(job, parcel, lambda digests: track(digests, len(digests), "Uploading"))
        new = len(parcel.pictures.intersection(sent))
        log.info(
            f"Uploaded {count(new, 'picture')}; {len(parcel.pictures) - new:,} were there already."
        )
        server.ask("start", job=job)
        log.info(f"The job goes on if you close this computer: {_command('follow', server, job)}")
        return _see_through(server, job, out)


def jobs(address: str) -> list[dict[str, Any]]:
    with Server(address) as server:
        return server.ask("jobs")


def follow(address: str, job: str | None = None, out: Path | None = None) -> Run:
    """Show a job's progress until it ends, and fetch its run."""
    show_messages()
    fresh_folder(out, "run")
    with Server(address) as server:
        return _see_through(server, server.job(job)["job"], out)


def fetch(address: str, job: str | None = None, out: Path | None = None) -> Run:
    """Fetch a job's run as it stands."""
    show_messages()
    with Server(address) as server:
        found = server.job(job)
        if found["state"] != "finished":
            log.warning(f"The job is {found['state']}, at {found['progress']:.0%}.")
        return _fetch(server, found["job"], out)


def stop(address: str, job: str | None = None) -> str:
    """As Ctrl-C would: the job exports its best weights, and can be resumed. Gives its state."""
    with Server(address) as server:
        name = server.job(job)["job"]
        server.ask("stop", job=name)
        for _ in server.news(name):
            pass
        return server.job(name)["state"]


def _resume(server: Server, parcel: Parcel, config: Config) -> str:
    if not (own := [job for job in server.ask("jobs") if job["data"] == parcel.about["data"]]):
        raise OnelookError(
            f"{server.address} has no job on these pictures and labels. Leave out --resume."
        )
    job = own[-1]
    for name, value in parcel.about["options"].items():
        if job["options"].get(name) != value and (name != "model" or config.named_model):
            raise OnelookError(
                f"The job {job['job']} began with another --{name.replace('_', '-')}, and goes on "
                "as it began. Leave that out, or leave out --resume to start a new job."
            )
    server.ask("start", job=job["job"])
    return job["job"]


def _see_through(server: Server, job: str, out: Path | None) -> Run:
    try:
        with RunDisplay() as display:
            for item in server.news(job):
                log.info("%s", item) if isinstance(item, str) else display(item)
    except (KeyboardInterrupt, Lost) as error:
        raise OnelookError(
            f"{str(error) or 'No longer following.'}\nThe job goes on without you.\n"
            f"    {_command('follow', server, job)}\n    {_command('stop', server, job)}"
        ) from None
    if (ended := server.job(job))["state"] in ("failed", "killed"):
        what = "failed: see above" if ended["state"] == "failed" else "was killed"
        again = " The same command with --resume goes on from its last checkpoint."
        raise OnelookError(f"The job {what}.{again * bool(ended['progress'])}")
    return _fetch(server, job, out)


def _fetch(server: Server, job: str, out: Path | None) -> Run:
    folder = fresh_folder(out, re.sub(r"[^\w-]", "", job))
    server.fetch(job, folder)
    return Run(folder)


def _command(verb: str, server: Server, job: str) -> str:
    return f"onelook remote {verb} {server.address} {job}"
