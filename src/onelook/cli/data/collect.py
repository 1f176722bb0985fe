import itertools
from collections import Counter
from pathlib import Path
from typing import Any

from onelook.core.errors import OnelookError

_FROM_A_CAMERA = 100  # pictures, unless --limit says otherwise


def collect(
    sources: list[str] | None = None,
    /,
    *,
    out: Path,
    search: str | None = None,
    limit: int | None = None,
    every: str = "1s",
    licence: str | None = None,
    max_mb: float = 30,
    timeout: str = "30s",
    search_url: str | None = None,
) -> None:
    """Gather pictures in one folder, without the unreadable and the duplicates.

    Parameters
    ----------
    sources
        Folders, pictures, globs, URLs, .txt lists of URLs, videos, rtsp:// streams, or a camera's
        index such as 0.
    out
        A new folder, or that of an earlier collection to continue.
    search
        Words to look for on Openverse, which gives at most 240 openly licensed pictures a search.
    limit
        Stop when the collection has this many pictures. From a camera, 100 more by default.
    every
        The time between frames taken from a video or camera.
    licence
        The licence to record for pictures whose source states none.
    max_mb
        The most megabytes of one download.
    timeout
        The most time for one download.
    search_url
        Another server with Openverse's image API.
    """
    from onelook.api.console import log, show_messages
    from onelook.core.units import count, parse_duration
    from onelook.data.collect import openverse
    from onelook.data.collect.collection import RECORD, Collection
    from onelook.data.collect.sources import is_live, open_source
    from onelook.data.collect.web import Downloader

    show_messages()
    sources = sources or []
    if not sources and not search:
        raise OnelookError("Give folders, URLs or videos to collect from, or --search WORDS.")
    downloader = Downloader(round(max_mb * 1e6), parse_duration(timeout))
    streams = [open_source(source, downloader, parse_duration(every)) for source in sources]
    if search:
        streams.append(openverse.search(search, downloader, search_url or openverse.ADDRESS))
    collection, outcomes = Collection(out), Counter[str]()
    if limit is None and any(map(is_live, sources)):
        limit = collection.size + _FROM_A_CAMERA

    def listen(entry: dict[str, Any]) -> None:
        outcomes[entry["outcome"]] += 1
        if entry["outcome"] in ("failed", "unreadable"):
            log.warning("Dropped %s: %s.", entry["source"], entry["reason"])
        elif entry["outcome"] == "kept" and collection.size % 50 == 0:
            log.info("%s so far.", count(collection.size, "picture"))

    try:
        collection.gather(itertools.chain(*streams), limit, licence, listen)
    except KeyboardInterrupt:
        log.warning("Stopped. The same command continues from here.")
        raise
    finally:
        tally = ", ".join(
            f"{outcomes[o]:,} {o}" for o in ("kept", "duplicate", "unreadable", "failed")
        )
        print(
            f"{tally}. {out} has {count(collection.size, 'picture')}; {RECORD} has their sources."
        )
    if not collection.size:
        raise OnelookError("No picture was collected. Check the sources, or try other words.")
