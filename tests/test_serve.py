"""`onelook serve` as a process of its own, on loopback."""

import io
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import httpx2
import numpy as np
import pytest
from PIL import Image

from onelook import Detector, OnelookError
from onelook.web import hosting

from .making import NAMES, scene, serving


def png(pixels):
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


GOOD = png(scene(np.random.default_rng(99), (160, 120))[0])


@pytest.fixture(scope="module")
def client(run):
    limits = ["--max-mb", 1, "--max-megapixels", 4, "--queue", 40]
    with (
        serving("serve", "-m", run.folder, *limits) as (url, _),
        httpx2.Client(base_url=url, trust_env=False) as made,
    ):
        yield made


def test_each_of_32_clients_gets_the_answer_to_its_own_picture(client, run):
    rng, detector = np.random.default_rng(0), Detector.load(run)
    pictures = [scene(rng, (150 + n, 120))[0] for n in range(96)]
    with ThreadPoolExecutor(32) as pool:
        answers = list(
            pool.map(lambda pixels: client.post("/detect", content=png(pixels)).json(), pictures)
        )
    for pixels, answer in zip(pictures, answers, strict=True):
        expected = detector(pixels)
        assert (answer["width"], answer["frame"]) == (pixels.shape[1], None)
        assert np.array([d["box"] for d in answer["detections"]]).reshape(-1, 4) == pytest.approx(
            expected.boxes, abs=0.5
        )


def test_the_query_chooses_what_is_kept(client):
    def names(**query):
        return [
            d["name"]
            for d in client.post("/detect", params=query, content=GOOD).json()["detections"]
        ]

    assert len(names(conf=0.001)) > len(names()) == 2 and set(
        names(conf=0.001, classes=NAMES[1])
    ) == {NAMES[1]}


@pytest.mark.parametrize(
    ("request_", "status", "reason"),
    [
        ({"content": b""}, 400, "not a picture"),
        ({"content": __file__.encode()}, 400, "not a picture"),
        ({"content": GOOD[:2000]}, 400, "cut short"),
        ({"files": {"file": GOOD}}, 400, "--data-binary"),
        ({"content": bytes(1_100_000)}, 413, "over 1 MB"),
        ({"content": iter([bytes(100_000)] * 11)}, 413, "over 1 MB"),
        ({"content": png(np.zeros((2100, 2100), np.uint8))}, 413, "4 megapixels"),
        ({"content": GOOD, "params": {"conf": 7}}, 422, "conf"),
        ({"content": GOOD, "params": {"classes": "zebra"}}, 400, "Unknown class"),
        ({"content": GOOD, "headers": {"Origin": "http://other.example"}}, 403, "own pages"),
        ({"content": GOOD, "headers": {"Host": "other.example"}}, 403, "own pages"),
    ],
    ids=range(11),
)
def test_a_bad_request_is_told_why_and_the_next_is_answered(client, request_, status, reason):
    response = client.post("/detect", **request_)
    assert response.status_code == status and reason in response.text
    assert client.post("/detect", content=GOOD).status_code == 200


def test_a_full_queue_says_503_until_its_clients_are_gone(client):
    def becomes(status):
        return any(
            time.sleep(0.05) or client.post("/detect", content=GOOD).status_code == status
            for _ in range(100)
        )

    stalled = [
        socket.create_connection(("127.0.0.1", urlsplit(str(client.base_url)).port))
        for _ in range(40)
    ]
    for connection in stalled:
        connection.sendall(
            b"POST /detect HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n"
        )
    assert becomes(503) and client.get("/health").json() == {"status": "ok"}
    for connection in stalled:
        connection.close()
    assert becomes(200)


def test_the_pages_show_detections_and_the_api_without_leaving_the_server(client, browser):
    page, url, asked, errors = browser.new_page(), str(client.base_url), [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.goto(url)
    page.set_input_files("#file", {"name": "a.png", "mimeType": "image/png", "buffer": GOOD})
    page.wait_for_selector("#rows tr")
    expected = client.post("/detect", content=GOOD).json()["detections"]
    assert page.locator("#rows td:first-child").all_inner_texts() == [d["name"] for d in expected]
    page.click("text=HTTP API")
    assert "POST /detect" in page.inner_text("main") and "413" in client.get("/openapi.json").text
    assert all(address.startswith(url) for address in asked) and not errors


def test_an_answer_does_not_wait_for_an_acknowledgement():
    with hosting.listen("127.0.0.1", 0) as listener:
        address = listener.getsockname()
        with socket.create_connection(address), listener.accept()[0] as connection:
            assert connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_another_address_needs_a_token_and_a_token_is_checked(run):
    with pytest.raises(OnelookError, match="needs a token"):
        hosting.listen("0.0.0.0", 0)
    with serving("serve", "-m", run.folder, ONELOOK_TOKEN="s3cret") as (url, _):
        assert url.startswith("http://127.0.0.1:")
        tries = [{}, {"Authorization": "Bearer s3"}, {"Authorization": "Bearer s3cret"}]
        codes = [
            httpx2.post(f"{url}/detect", content=GOOD, headers=h, trust_env=False).status_code
            for h in tries
        ]
    assert codes == [401, 401, 200]
