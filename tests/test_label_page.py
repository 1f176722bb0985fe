"""The labelling page, in Chromium, against the real server."""

import shutil
from contextlib import ExitStack
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from PIL import Image
from playwright.sync_api import expect

from onelook.core.boxes import iou

from .making import NAMES, TINY, scene, serving, texture, tree_hash, voc_xml, write

HOSTILE = "<img src=x onerror=alert(1)>"


class Labeller:
    def __init__(self, page):
        self.page = page

    def at(self, x, y):
        """Where a point of the picture is on the screen."""
        scale, left, top = map(float, self.page.get_attribute("canvas", "data-view").split(","))
        corner = self.page.locator("canvas").bounding_box()
        return corner["x"] + left + x * scale, corner["y"] + top + y * scale

    def drag(self, x1, y1, x2, y2, button="left"):
        self.page.mouse.move(*self.at(x1, y1))
        self.page.mouse.down(button=button)
        self.page.mouse.move(*self.at(x2, y2), steps=2)
        self.page.mouse.up(button=button)

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def add_class(self, name):
        self.page.fill("#new-class", name)
        self.press("Enter")

    def go(self, key, name):
        self.press(key)
        expect(self.page.locator("#name")).to_have_text(name)

    def saved(self, file):
        expect(self.page.locator("#saved")).to_have_text("✓ Saved")
        objects = ElementTree.parse(Path("set", file)).findall("object")
        return [(o.findtext("name"), *(int(c.text) for c in o.find("bndbox"))) for o in objects]


@pytest.fixture
def label(browser):
    errors = []
    with ExitStack() as stack:

        def start(*flags, url=None, locale="en-US"):
            url, process = (
                (url, None)
                if url
                else stack.enter_context(serving("label", "set", "--no-browser", *flags))
            )
            page = stack.enter_context(browser.new_context(locale=locale)).new_page()
            page.on("pageerror", lambda error: errors.append(error))
            page.on(
                "request",
                lambda r: (
                    r.url.startswith((url.partition("#")[0], "data:")) or errors.append(r.url)
                ),
            )
            page.goto(url)
            page.wait_for_selector("canvas[data-view]")
            user = Labeller(page)
            user.process = process
            return user

        yield start
    assert not errors


def test_boxes_are_drawn_moved_resized_reclassified_and_undone(label):
    write(Path("set/1.png"), texture(0, (400, 300)))
    user = label()
    user.drag(150, 120, 50, 40)
    user.page.fill("#naming input", HOSTILE)
    user.press("Enter")
    assert user.saved("1.xml") == [(HOSTILE, 50, 40, 150, 120)]
    user.drag(100, 80, 110, 75)
    user.drag(160, 115, 200, 130)  # a corner
    user.drag(60, 82, 30, 200)  # an edge
    user.press("ArrowDown")
    assert user.saved("1.xml") == [(HOSTILE, 30, 36, 200, 131)]

    user.add_class("猫")
    user.press("w")
    user.drag(100, 100, 500, 200)  # from inside the first, and past the picture's edge
    assert user.saved("1.xml")[1] == ("猫", 100, 100, 400, 200)
    user.press("1")  # for the next box, as this one was not clicked
    assert user.saved("1.xml")[1][0] == "猫"
    user.page.mouse.click(*user.at(300, 150))
    user.press("1", "h")
    assert user.saved("1.xml")[1][0] == HOSTILE and "<difficult>1" in Path("set/1.xml").read_text(
        "utf-8"
    )
    user.press("Delete")
    assert len(user.saved("1.xml")) == 1
    user.press(*["Control+z"] * 3)
    assert user.saved("1.xml")[1][0] == "猫"
    user.press("Control+y", "b")
    assert len(user.saved("1.xml")) == 2
    user.press(*["Control+z"] * 12)
    expect(user.page.locator("#saved")).to_have_text("")
    user.press("b")
    assert user.saved("1.xml") == []
    user.page.reload()
    user.page.click("#background[aria-pressed=true]")
    expect(user.page.locator("#saved")).to_have_text("")
    assert not Path("set/1.xml").exists() and user.page.locator("img[src=x]").count() == 0


def test_boxes_are_right_to_a_pixel_under_zoom_on_a_turned_photo(label):
    upright = np.full((3000, 2000, 3), 128, np.uint8)
    upright[704:752, 1200:1264] = (255, 0, 0)
    (exif := Image.Exif())[274] = 6
    write(
        Path("set/phone.jpg"),
        Image.fromarray(np.rot90(upright)),
        exif=exif,
        quality=95,
        subsampling=0,
    )
    user = label()
    user.add_class("red")
    user.page.mouse.move(*user.at(1230, 730))
    for _ in range(8):
        user.page.mouse.wheel(0, -200)
    expect(user.page.locator("#fit")).to_contain_text("4")
    user.drag(1230, 730, 1220, 745, "right")
    user.page.mouse.move(0, 0)
    user.page.wait_for_timeout(1000)  # for the picture at full resolution
    # Drawn around what the screen shows, without asking the page where things are.
    shot = np.array(Image.open(write(Path("shot.png"), user.page.screenshot())))
    ys, xs = np.nonzero((shot[..., 0] > 190) & (shot[..., 1] < 64) & (shot[..., 2] < 64))
    assert xs.max() - xs.min() > 200
    user.page.mouse.move(int(xs.min()), int(ys.min()))
    user.page.mouse.down()
    user.page.mouse.move(int(xs.max()) + 1, int(ys.max()) + 1)
    user.page.mouse.up()
    assert user.saved("phone.xml") == [("red", 1200, 704, 1264, 752)]


def test_label_reload_train_and_accept(label):
    rng, truth = np.random.default_rng(0), {}
    for n in range(1, 25):
        pixels, truth[n] = scene(rng, (160, 120))
        write(Path(f"set/图 {n}.png"), Image.fromarray(pixels))
    config = write(Path("quick.yaml"), yaml.safe_dump(TINY | {"epochs": 80}))
    user = label("--config", config)
    page = user.page
    for name in NAMES:
        user.add_class(name)
    for n in range(1, 21):
        for kind, box in truth[n]:
            user.press(str(kind + 1))
            user.drag(*box)
        assert user.saved(f"图 {n}.xml") == [(NAMES[kind], *box) for kind, box in truth[n]]
        user.go("d", f"图 {n + 1}.png")
    page.reload()
    expect(page.locator("#name")).to_have_text("图 21.png")
    expect(page.locator("#tally")).to_have_text("20 of 24 labelled")

    page.click("#train")
    page.click("#train:has-text('Cancel')")
    page.click("#train:has-text('Train')")
    expect(page.locator("#progress")).to_be_visible()
    before = tree_hash(Path("set"))
    expect(page.locator("#training")).to_contain_text("Trained on 16 pictures", timeout=180_000)
    for n in (22, 23, 24):
        user.go("d", f"图 {n}.png")
        expect(page.locator(".row.suggested").first).to_be_visible()
    assert tree_hash(Path("set")) == before

    page.locator(".row.suggested .accept").first.click()
    assert len(user.saved("图 24.xml")) == 1
    user.go("a", "图 23.png")
    expect(page.locator("#accept")).to_be_visible()
    user.press("Shift+Enter")
    accepted = user.saved("图 23.xml")
    for name, *box in accepted:
        assert any(
            name == NAMES[k] and iou(np.array([box]), np.array([b])) > 0.6 for k, b in truth[23]
        )
    assert accepted and not Path("set/图 22.xml").exists()


def test_filters_and_orders_find_the_mistakes_and_looking_changes_nothing(label, blocks, run):
    for n in range(60, 70):
        for kind, suffix in (("images", "jpg"), ("xml", "xml")):
            write(Path(f"set/{n}.{suffix}"), (blocks / kind / f"图 {n}.{suffix}").read_bytes())
    write(Path("set/64.xml"), voc_xml([("odd", (1, 1, 20, 20)), ("odd", (5, 5, 5, 9))], None))
    write(Path("set/70 blank.png"), Image.new("RGB", (128, 96), "grey"))
    faint = Image.open(blocks / "images/图 71.jpg").convert("RGB")
    write(Path("set/71 unsure.png"), faint)
    write(Path("set/72.jpg"), Path("set/60.jpg").read_bytes()[:900])
    before, user = tree_hash(Path("set")), label("-m", run.folder)
    page = user.page

    def choose(select, value, first, total):
        page.select_option(select, value)
        expect(page.locator("#name")).to_have_text(first)
        expect(page.locator(".tile")).to_have_count(total)

    choose("#show", "unlabelled", "70 blank.png", 3)
    choose("#order", "doubt", "71 unsure.png", 3)
    page.select_option("#order", "name")
    choose("#show", "class/odd", "64.jpg", 1)
    choose("#show", "problems", "64.jpg", 1)
    expect(page.locator("#notes")).to_contain_text("has no area")
    choose("#show", "labelled", "60.jpg", 10)
    choose("#order", "disagreement", "64.jpg", 10)
    page.select_option("#show", "unlabelled")
    page.click(".tile[title='72.jpg']")
    expect(page.locator("#blank")).to_contain_text("cut short")
    assert tree_hash(Path("set")) == before


def test_a_conflict_and_a_failed_save_are_plain_to_see(label):
    for n in (1, 2):
        write(Path(f"set/{n}.png"), texture(n, (400, 300)))
    write(Path("set/1.xml"), voc_xml([("cat", (10, 10, 50, 50))], (400, 300)))
    first = label()
    second = label(url=first.page.url)
    first.drag(100, 100, 150, 150)
    theirs = first.saved("1.xml")
    second.drag(200, 200, 250, 250)
    expect(second.page.locator("#trouble")).to_contain_text("another tab or program")
    second.go("d", "1.png")
    assert first.saved("1.xml") == theirs
    second.page.click("#mine")
    assert second.saved("1.xml")[1] == ("cat", 200, 200, 250, 250)
    first.press("Delete")
    first.page.click("#theirs")
    expect(first.page.locator(".row.own")).to_have_count(2)

    shutil.move("set", "away")
    first.drag(300, 100, 350, 150)
    expect(first.page.locator("#saved")).to_have_text("Not saved")
    shutil.move("away", "set")
    first.page.click("#retry")
    assert len(first.saved("1.xml")) == 3
    first.process.kill()
    first.press("Delete")
    expect(first.page.locator("#trouble")).to_contain_text("not running")


def test_the_page_speaks_chinese_and_lists_its_keys(label):
    write(Path("set/1.png"), texture(0))
    user = label(locale="zh-CN")
    expect(user.page.locator("#train")).to_have_text("训练")
    user.page.click("#language")
    user.press("?")
    expect(user.page.locator("#keys")).to_contain_text("Previous / next picture")
