"""A new user's way, from a fresh clone in clean environments, outside the checkout.

    python benchmarks/stranger.py [--chromium PATH]

The `train` extra is installed from the clone's git address, and follows "Your first detector" word
for word, labelling in a browser. The base install comes from a wheel; it is weighed, and then
serves, scores and labels. Linux and macOS. Only committed work is tried.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

import onelook
from onelook.core.options import SynthOptions
from onelook.data.synth.generate import synthesise
from onelook.data.synth.shapes import write_shapes

MOST_BYTES = 600e6
PICTURES = 120


def run(*command):
    print("$", *command, flush=True)
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def installed(name, requirement):
    run(sys.executable, "-m", "venv", name)
    run(f"{name}/bin/pip", "install", "-q", requirement)
    return Path(name, "bin/onelook").absolute()


@contextmanager
def listening(*command):
    print("$", *command, flush=True)
    quiet = os.environ | {"BROWSER": "true"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=quiet) as process:
        try:
            yield next(
                found[0] for line in process.stderr if (found := re.search(r"http\S+", line))
            )
        finally:
            process.terminate()


def unlabelled_pictures():
    """Fills `my-pictures` and `photos`, and gives the truth that a user would draw."""
    write_shapes(Path("sprites"), Path("backgrounds"))
    synthesise(Path("sprites"), Path("backgrounds"), Path("made"), SynthOptions(count=PICTURES))
    dataset = onelook.load_dataset("made")
    for folder in ("my-pictures", "photos"):
        Path(folder).mkdir()
    for number, sample in enumerate(dataset.samples):
        shutil.copy(sample.path, f"my-pictures/图 {number}.jpg")
    for name in ("photos/a.jpg", "photo.jpg"):
        shutil.copy(dataset.samples[-1].path, name)
    return dataset


def label(page, dataset):
    page.wait_for_selector("canvas[data-view]")
    for name in dataset.classes:
        page.fill("#new-class", name)
        page.keyboard.press("Enter")
    for number, sample in enumerate(dataset.samples):
        expect(page.locator("#name")).to_have_text(f"图 {number}.jpg")
        scale, left, top = map(float, page.get_attribute("canvas", "data-view").split(","))
        corner = page.locator("canvas").bounding_box()
        for box, kind in zip(sample.truth.boxes.tolist(), sample.truth.labels, strict=True):
            for key in (str(kind + 1), "w"):
                page.keyboard.press(key)
            for (x, y), press in ((box[:2], page.mouse.down), (box[2:], page.mouse.up)):
                page.mouse.move(corner["x"] + left + x * scale, corner["y"] + top + y * scale)
                press()
        expect(page.locator("#saved")).to_have_text("✓ Saved")
        page.keyboard.press("d")


def drop_a_picture(page, url):
    page.goto(url)
    page.set_input_files("#file", "photo.jpg")
    page.wait_for_selector("#rows tr")  # an object that it found


def follow_the_manual(program, page):
    dataset, text = unlabelled_pictures(), Path("clone/docs/first-detector.md").read_text("utf-8")
    with ExitStack() as stack:
        for first, *words in map(shlex.split, re.findall(r"^    (\S.*)", text, re.M)):
            if first == "curl":
                print(answer := run(first, "--silent", *words))
                assert json.loads(answer)["detections"]
            elif words[0] == "label":
                with listening(program, *words) as url:
                    page.goto(url)
                    label(page, dataset)
            elif words[0] == "serve":
                drop_a_picture(page, stack.enter_context(listening(program, *words)))
            else:
                print(run(program, *words))


def try_the_base_install(page):
    run(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", "wheels", "./clone")
    program = installed("base", next(Path("wheels").glob("*.whl")))
    weight = 1024 * int(run("du", "-sk", "base").split()[0])
    print(f"The base install, with pip, takes {weight / 1e6:.0f} MB.")
    assert weight < MOST_BYTES and not list(Path("base").glob("lib/*/site-packages/torch"))
    print(run(program, "eval", "my-split", "-m", "small.onnx"))
    print(run(program, "predict", "photos", "-m", "small.onnx"))
    with listening(program, "serve", "-m", "small.onnx", "--port", "0") as url:
        drop_a_picture(page, url)
    with listening(program, "label", "photos", "-m", "small.onnx") as url:
        page.goto(url)
        page.wait_for_selector("#accept:visible")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--chromium", default=shutil.which("chromium"))
    given, checkout = parser.parse_args(), Path(__file__).parents[1].absolute()
    with tempfile.TemporaryDirectory(" 新 用户") as scratch, sync_playwright() as playwright:
        os.chdir(scratch)
        os.environ.update(HF_HOME=f"{scratch}/hub", ONELOOK_CACHE=f"{scratch}/cache")
        run("git", "clone", "-q", checkout, "clone")
        page = playwright.chromium.launch(executable_path=given.chromium).new_page(locale="en-US")
        address = Path("clone").absolute().as_uri().replace("///", "//localhost/")  # for old pips
        follow_the_manual(installed("whole", f"onelook[train] @ git+{address}"), page)
        try_the_base_install(page)
    print("All went as the manual says.")


if __name__ == "__main__":
    main()
