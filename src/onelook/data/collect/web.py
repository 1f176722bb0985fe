"""Downloads that are bounded in size and in time."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass

import httpx2

import onelook

_HEADERS = {
    "User-Agent": f"onelook/{onelook.__version__} (picture collector)",
    "Accept-Encoding": "identity",  # so that the cap on size holds for what is in memory too
}


class DownloadError(Exception):
    def __init__(self, reason: str, status: int = 0, wait: str | None = None) -> None:
        super().__init__(reason)
        self.status = status  # HTTP's, or 0 if there was no such answer
        self.wait = wait  # its Retry-After


@dataclass(frozen=True)
class Downloader:
    most_bytes: int
    seconds: float  # for a whole download, however slowly the server trickles

    def get(self, url: str, query: Mapping[str, str | int] | None = None) -> bytes:
        """Call it from a worker thread: it runs an event loop of its own."""
        try:
            return asyncio.run(asyncio.wait_for(self._get(url, query), self.seconds))
        except TimeoutError:
            raise DownloadError(f"it took longer than {self.seconds:g} s (see --timeout)") from None
        except (httpx2.HTTPError, httpx2.InvalidURL, ValueError, ExceptionGroup) as error:
            raise DownloadError(f"it could not be fetched ({type(error).__name__})") from error

    async def _get(self, url: str, query: Mapping[str, str | int] | None) -> bytes:
        client = httpx2.AsyncClient(headers=_HEADERS, follow_redirects=True, timeout=None)
        async with client, client.stream("GET", url, params=query) as response:
            if not response.is_success:
                status, wait = response.status_code, response.headers.get("Retry-After")
                raise DownloadError(f"the server answered {status}", status, wait)
            body = bytearray()
            async for chunk in response.aiter_raw():
                body += chunk
                if len(body) > self.most_bytes:
                    raise DownloadError(f"it is over {self.most_bytes / 1e6:g} MB (see --max-mb)")
            return bytes(body)
