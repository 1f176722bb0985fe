"""Keyword search on Openverse, which states the licence of every picture."""

import logging
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from onelook.core.errors import OnelookError
from onelook.core.reading import parse_json
from onelook.data.collect.sources import Candidate, from_url
from onelook.data.collect.web import Downloader, DownloadError

ADDRESS = "https://api.openverse.org/v1/images/"
# Its limits without a key: 20 results a page, 240 a search, and 20 requests a minute.
_PAGE_SIZE, _PAGES = 20, 12
PAUSE = 3.0  # seconds between requests
_TRIES, _LONGEST_WAIT = 4, 120


def search(words: str, downloader: Downloader, address: str = ADDRESS) -> Iterator[Candidate]:
    """Pictures that may be changed and used commercially. A page is asked for once it is needed."""
    asked = -PAUSE
    for page in range(1, _PAGES + 1):
        time.sleep(max(0, asked + PAUSE - time.monotonic()))
        query: dict[str, str | int] = {
            "q": words,
            "page": page,
            "page_size": _PAGE_SIZE,
            "format": "json",
            "license_type": "commercial,modification",
        }
        body, asked = _ask(downloader, address, query), time.monotonic()
        try:
            answer = parse_json(body)
            found = [_candidate(item, downloader) for item in answer["results"] if item.get("url")]
            last = page >= answer["page_count"]
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise OnelookError(f"{address} did not answer as Openverse does ({error}).") from error
        yield from found
        if last:
            return


def _ask(downloader: Downloader, address: str, query: dict[str, str | int]) -> bytes:
    tries = 0
    while True:
        try:
            with ThreadPoolExecutor(1) as thread:  # this one may be running a notebook's event loop
                return thread.submit(downloader.get, address, query).result()
        except DownloadError as error:
            tries += 1
            wait = int(error.wait) if error.wait and error.wait.isdecimal() else 60
            if error.status != 429 or wait > _LONGEST_WAIT or tries == _TRIES:
                why = "its rate limit is used up" if error.status == 429 else error
                raise OnelookError(
                    f"The search at {address} stopped: {why}. "
                    "Run the same command later to continue."
                ) from error
            logging.getLogger("onelook").info("Openverse asks for a pause of %d s.", wait)
            time.sleep(wait)


def _candidate(item: dict[str, Any], downloader: Downloader) -> Candidate:
    code = str(item["license"]).upper()
    licence = f"{'CC ' * code.startswith('BY')}{code} {item.get('license_version') or ''}".strip()
    return from_url(
        item["url"],
        downloader,
        licence=licence,
        licence_url=item.get("license_url"),
        creator=item.get("creator"),
        title=item.get("title"),
        page=item.get("foreign_landing_url"),
    )
