"""Jobs on one server: sending, following and fetching them, through cuts in the connection."""

import json
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path, PureWindowsPath
from typing import Any, Self, TypeVar

from onelook.core.errors import OnelookError, unknown
from onelook.core.files import building, write_atomic
from onelook.core.run import Event
from onelook.remote.connection import Address, Connection, Lost
from onelook.remote.parcel import Parcel

log = logging.getLogger("onelook")
T = TypeVar("T")
_PAUSES = (1, 2, 4, 8, 15, *(30,) * 20)  # seconds before each try at reconnecting
_POLL = 0.5  # seconds


class Server:
    def __init__(self, address: str) -> None:
        """A first connection is tried once: a wrong name or key does not get better."""
        self.address, self._parsed = address, Address.parse(address)
        self._connection = Connection(self._parsed)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def ask(self, do: str, **arguments: Any) -> Any:
        return self._surely(lambda connection: connection.ask(do, **arguments))

    def job(self, name: str | None) -> Mapping[str, Any]:
        """By default the latest."""
        jobs = {job["job"]: job for job in self.ask("jobs")}
        if not jobs:
            raise OnelookError(
                f"{self.address} has no jobs. Start one: onelook train DATA --on {self.address}"
            )
        if name and name not in jobs:
            raise unknown("job", name, jobs)
        return jobs[name or list(jobs)[-1]]

    def send(
        self, job: str, parcel: Parcel, track: Callable[[list[str]], Iterable[str]]
    ) -> list[str]:
        """Upload what the server lacks, and make the job. Gives the digests that it lacked."""
        lacking = self.ask("missing", digests=list(parcel.contents))

        def upload(connection: Connection) -> None:
            for digest in track(connection.ask("missing", digests=lacking)):
                connection.put(digest, parcel.read(digest))
            connection.ask("create", job=job, about=parcel.about, files=parcel.files)

        self._surely(upload)
        return lacking

    def news(self, job: str) -> Iterator[str | Event]:
        """Its messages and events from the start, until it ends."""
        at, state = [0, 0], "running"
        while state == "running":
            news = self.ask("news", job=job, log_at=at[0], events_at=at[1])
            at, state = news["at"], news["state"]
            yield from news["log"]
            yield from (json.loads(line) for line in news["events"] if line.startswith('{"event"'))
            time.sleep(_POLL * (state == "running"))

    def fetch(self, job: str, out: Path) -> None:
        """The folder appears whole, or not at all."""
        with building(out) as folder:
            for name in self.ask("results", job=job):
                # Read as Windows would, which knows both separators and drives.
                if (path := PureWindowsPath(name)).anchor or ".." in path.parts:
                    raise OnelookError(
                        f"{self.address} sent a file named {name!r}, which is refused."
                    )
                write_atomic(folder / name, self._surely(lambda c, name=name: c.get(job, name)))  # type: ignore[misc]

    def _surely(self, exchange: Callable[[Connection], T]) -> T:
        try:
            return exchange(self._connection)
        except Lost as error:
            log.warning("The connection was lost. Reconnecting; a started job goes on regardless.")
            last = error
        for pause in _PAUSES:
            time.sleep(pause)
            try:
                self._connection = Connection(self._parsed)
                return exchange(self._connection)
            except Lost as error:
                last = error
        raise last
