"""`data collect`, against a real server on loopback."""

import contextlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from onelook.data.collect import openverse
from onelook.media.pictures import encode

from .making import texture, tree_hash, write


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        server.asked.append(url.path)
        kind, _, name = url.path.strip("/").partition("/")
        with contextlib.suppress(ConnectionError):
            if server.refusals.get(url.path):
                self.answer(server.refusals[url.path].pop(0), b"", **{"Retry-After": server.wait})
            elif kind == "search":
                self.search(dict(parse_qsl(url.query)))
            elif kind == "moved":
                self.answer(302, b"", Location=f"/picture/{name}")
            elif kind == "picture":
                self.answer(200, encode(texture(int(name.split(".")[0])), ".png"))
            elif kind in ("slow", "huge"):
                self.answer(200, b"")
                for _ in range(100):
                    self.wfile.write(b"x" if kind == "slow" else bytes(100_000))
                    time.sleep(0.05 * (kind == "slow"))
            else:
                self.answer(200 if kind == "page" else 404, b"<html>")

    def search(self, query):
        self.server.queries.append(query)
        page, size = int(query["page"]), int(query["page_size"])
        if size > 20 or page * size > 240:
            return self.answer(401, b"{}")
        results = [
            {
                "url": f"{self.server.url}/picture/{n}.png",
                "license": "by-sa",
                "license_version": "2.0",
                "creator": f"作者 {n}",
                "foreign_landing_url": f"{self.server.url}/page/{n}",
            }
            for n in range(2 * page - 2, 2 * page)
        ]
        return self.answer(
            200, json.dumps({"page_count": self.server.pages, "results": results}).encode()
        )

    def answer(self, status, body, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(openverse, "PAUSE", 0)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as web:
        web.url = f"http://127.0.0.1:{web.server_port}"
        web.asked, web.queries, web.refusals, web.pages, web.wait = [], [], {}, 3, "0"
        threading.Thread(target=web.serve_forever, args=[0.01], daemon=True).start()
        yield web
        web.shutdown()


@pytest.fixture
def collect(cli, tmp_path):
    """Runs the command, and gives the entries of the collection so far."""

    def call(*arguments, fails=False):
        call.said = cli("data", "collect", *arguments, "--out", tmp_path / "out", fails=fails).err
        head, *entries = map(
            json.loads, (tmp_path / "out/collection.jsonl").read_bytes().splitlines()
        )
        assert head == {"version": 1}
        assert {p.name for p in (tmp_path / "out").iterdir()} <= {
            "collection.jsonl",
            *(e.get("file") for e in entries),
        }
        return entries

    return call


def outcomes(entries):
    return [entry["outcome"] for entry in entries]


def test_folders_lose_the_unreadable_and_the_duplicates_and_stay_as_they_were(collect, tmp_path):
    marked = texture(0, (400, 300))
    marked.paste("black", (50, 50, 70, 70))
    files = {
        "1 猫.jpg": texture(0, (400, 300)),
        "2 small.png": texture(0, (200, 150)),
        "3 marked.jpg": marked,
        "4 bad.jpg": b"no",
        "sub/1 猫.jpg": texture(1),
    }
    for name, content in files.items():
        write(tmp_path / "in" / name, content)
    before = tree_hash(tmp_path / "in")
    entries = collect(tmp_path / "in", "--licence", "mine")
    assert outcomes(entries) == ["kept", "duplicate", "kept", "unreadable", "kept"]
    assert (tmp_path / "out" / entries[0]["file"]).read_bytes() == (
        tmp_path / "in/1 猫.jpg"
    ).read_bytes()
    assert entries[0]["source"] == str(tmp_path / "in/1 猫.jpg") and entries[0]["licence"] == "mine"
    assert tree_hash(tmp_path / "in") == before
    write(tmp_path / "in/1 猫.jpg", texture(5))  # a new photo under an old name
    assert outcomes(collect(tmp_path / "in"))[5:] == ["kept"]


def test_downloads_are_capped_and_no_password_is_stored(collect, server, tmp_path):
    paths = ["picture/1.jpg?w=9", "moved/2", "page", "absent", "huge", "slow", "picture/1.png"]
    urls = [f"{server.url}/{path}" for path in paths] + [
        server.url.replace("//", "//me:hunter2@") + "/picture/3"
    ]
    entries = collect(
        write(tmp_path / "urls.txt", "\r\n".join(["# mine", *urls]), "utf-16"),
        "--max-mb",
        1,
        "--timeout",
        "1.5s",
    )
    assert outcomes(entries) == [
        "kept",
        "kept",
        "unreadable",
        "failed",
        "failed",
        "failed",
        "duplicate",
        "kept",
    ]
    assert entries[0]["file"].endswith(".png")  # by content
    for entry, words in zip(entries[3:6], ["404", "over 1 MB", "longer than 1.5 s"], strict=True):
        assert words in entry["reason"]
    assert "hunter2" not in json.dumps(entries) + collect.said


def test_a_list_may_only_name_the_web(cli, tmp_path):
    urls = write(tmp_path / "urls.txt", write(tmp_path / "a.jpg", texture(0)).as_uri())
    assert (
        "line 1 is no http"
        in cli("data", "collect", urls, "--out", tmp_path / "out", fails=True).err
    )


def test_an_interrupted_collection_continues(collect, server, tmp_path):
    urls = [f"{server.url}/picture/{n}" for n in range(5)]
    server.refusals["/picture/1"] = [503]
    first = collect(*urls[:3])
    assert outcomes(first) == ["kept", "failed", "kept"]
    (tmp_path / "out" / first[2]["file"]).unlink()  # the user did not want it
    with (tmp_path / "out/collection.jsonl").open("ab") as record:
        record.write(b'{"source": "cut o')
    server.asked.clear()
    assert outcomes(collect(*urls, f"{server.url}/moved/0"))[3:] == [
        "kept",
        "kept",
        "kept",
        "duplicate",
    ]
    assert "/picture/2" not in server.asked and server.asked.count("/picture/0") == 1


def test_a_search_follows_the_pages_waits_when_told_and_records_licences(collect, server):
    server.refusals["/search"] = [429]
    entries = collect("--search", "红 panda & co", "--search-url", f"{server.url}/search")
    assert outcomes(entries) == ["kept"] * 6 and "pause" in collect.said
    assert [(q["q"], q["page"]) for q in server.queries] == [
        ("红 panda & co", str(n)) for n in (1, 2, 3)
    ]
    assert (entries[5]["licence"], entries[5]["creator"]) == ("CC BY-SA 2.0", "作者 5")


def test_a_search_keeps_to_the_service_s_limits(collect, server, monkeypatch):
    pauses, server.pages = [], 500
    monkeypatch.setattr(openverse, "PAUSE", 1000)
    monkeypatch.setattr(openverse.time, "sleep", pauses.append)
    search = ["--search", "x", "--search-url", f"{server.url}/search"]
    assert len(collect(*search, "--limit", 3)) == 3 and len(server.queries) < 12
    pauses.clear()
    assert len(collect(*search)) == 24 and sum(pause > 900 for pause in pauses) == 11
    server.refusals["/search"], server.wait = [429], "86400"
    collect(*search, fails=True)
    assert "rate limit is used up" in collect.said


@pytest.fixture
def clip(tmp_path):
    """Four seconds at 10 frames a second. The scene changes each second, and then stands still."""
    path = tmp_path / "片 段.avi"
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 10, (160, 120))
    for frame in range(40):
        video.write(np.array(texture(min(frame // 10, 2), (160, 120)))[..., ::-1])
    video.release()
    return path


def test_frames_of_a_video(collect, clip, tmp_path):
    entries = collect(clip)
    assert outcomes(entries) == ["kept", "kept", "kept", "duplicate"]
    assert [entry["source"].partition("#")[2] for entry in entries] == [
        f"t={s}.000" for s in range(4)
    ]
    second = np.array(Image.open(tmp_path / "out" / entries[1]["file"]), int)
    assert abs(second - np.array(texture(1, (160, 120)))).mean() < 6
    assert len(collect(clip, "--every", "0.5s")) == 8
    collect(write(tmp_path / "empty.mp4", b"no"), fails=True)
    assert "empty.mp4: cannot be opened" in collect.said


def test_a_camera_stops_at_the_limit(collect, clip, monkeypatch):
    opened, real = [], av.open
    monkeypatch.setattr(av, "open", lambda name, **_: opened.append(name) or real(str(clip)))
    assert outcomes(collect("1", "--every", "0.00001s", "--limit", 1)).count("kept") == 1
    assert "1" in opened[0]
