"""The pages, in a real browser."""

import pytest

import onelook

from .making import NAMES, texture, voc_xml, write

HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def visit(browser):
    """Opens a file, and fails if it asks for anything else or logs an error."""

    def open_page(path):
        page, asked, errors = browser.new_page(), [], []
        page.on("request", lambda request: asked.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.goto(path.resolve().as_uri())
        assert len([url for url in asked if not url.startswith("data:")]) == 1 and not errors
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        return page

    return open_page


def test_a_run_s_report_shows_its_scores_and_curves(visit, run):
    page = visit(run.report)
    assert page.inner_text("#ap .figure") == f"{run.events()[-1]['ap']:.3f}"
    assert "95%" in page.inner_text("#voc07")
    assert page.locator("svg").count() == 3 and page.locator("polyline").count() == 2 + 3 + 2
    assert (
        all(name in page.inner_text(".matrix") for name in NAMES) and not page.locator("b").count()
    )


def test_the_worst_pictures_come_first_and_names_stay_text(visit, tmp_path):
    box = (10, 10, 50, 50)
    found = {"fine": [box], "missed": [], "noisy": [box, (60, 5, 90, 30), (60, 40, 90, 70)]}
    for stem, boxes in found.items():
        write(tmp_path / f"data/{stem}.jpg", texture(0))
        write(tmp_path / f"data/{stem}.xml", voc_xml([(HOSTILE, box)]))
        lines = [f"{HOSTILE} 0.9 {' '.join(map(str, b))}" for b in boxes]
        write(tmp_path / f"found/{stem}.txt", "\n".join(lines))
    onelook.evaluate(tmp_path / "data", detections=tmp_path / "found", out=tmp_path / "out")
    page = visit(tmp_path / "out/report.html")
    assert [
        " ".join(text.split()) for text in page.locator(".gallery figure").all_inner_texts()
    ] == [
        "1 hit, 0 misses, 2 false alarms noisy.jpg",
        "0 hits, 1 miss, 0 false alarms missed.jpg",
    ]
    assert HOSTILE in page.inner_text("body") and page.locator("img").count() == 2


def test_the_dataset_pages(visit, cli, tmp_path):
    for i, split in enumerate(["train", "train", "test"]):
        write(tmp_path / f"data/{split}/{i}.jpg", texture(i % 2))
        write(
            tmp_path / f"data/{split}/{i}.xml",
            voc_xml([(HOSTILE, (10, 10, 50 + i, 50)), (HOSTILE, (3, 3, 3, 3))]),
        )
    cli("data", "check", tmp_path / "data", "--out", tmp_path / "check")
    page = visit(tmp_path / "check/report.html")
    assert page.inner_text("#boxes .figure") == "3" and "6 read" in page.inner_text("#boxes")
    assert page.locator("#classes td").all_text_contents()[0] == HOSTILE
    assert page.locator("details").count() == 2 and page.locator("img").count() == 3 + 2
    assert page.locator("svg circle").count() == 2 * 3
    cli("data", "anchors", tmp_path / "data", "-k", 2, "--out", tmp_path / "anchors")
    page = visit(tmp_path / "anchors/report.html")
    assert page.locator("svg circle").count() == 2 + 2 and "num = 2" in page.inner_text("pre")
