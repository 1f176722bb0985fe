"""A folder of 20,000 pictures: the memory of training, and the pace of the labelling page.

    python benchmarks/large.py train|label [--time 2m]

The page needs Chromium on PATH. Its first 30 pictures are photos of 12 megapixels.
"""

import argparse
import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from measure import ONELOOK, run
from PIL import Image
from playwright.sync_api import sync_playwright

PICTURES, PHOTOS, ROUNDS = 20_000, 30, 5
BOX = """<object><name>{}</name><bndbox>
<xmin>{}</xmin><ymin>99</ymin><xmax>{}</xmax><ymax>130</ymax></bndbox></object>"""


def blotches(rng, size):
    return cv2.resize(rng.integers(0, 256, (9, 12, 3), np.uint8), size)


def fill(folder, distinct):
    """`distinct` says whether the pictures differ, which only training minds."""
    rng = np.random.default_rng(0)
    for n in range(PICTURES):
        if distinct or not n:
            cv2.imwrite(str(folder / f"{n}.jpg"), blotches(rng, (640, 480)))
        else:
            os.link(folder / "0.jpg", folder / f"{n}.jpg")
        boxes = "".join(BOX.format("abc"[k % 3], 60 * k, 60 * k + 30) for k in range(8))
        (folder / f"{n}.xml").write_text(f"<annotation>{boxes}</annotation>")


def train(folder, given):
    fill(folder, distinct=True)
    cost = run(*ONELOOK, "train", folder, "--time", given.time, "--out", folder / "run")
    print(f"--time {given.time}: {cost.seconds:.0f} s, {cost.megabytes / 1000:.2f} GB")


# The milliseconds from a press of D until the next picture has been painted.
NEXT = """() => new Promise((done) => {
  const name = document.getElementById("name"), before = name.textContent;
  const start = performance.now();
  new MutationObserver(() => name.textContent !== before && requestAnimationFrame(
    () => setTimeout(() => done(performance.now() - start)))).observe(name, { childList: true });
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "d", bubbles: true }));
})"""


def label(folder, given):
    fill(folder, distinct=False)
    rng = np.random.default_rng(1)
    grainy = cv2.add(blotches(rng, (4000, 3000)), rng.integers(0, 16, (3000, 4000, 3), np.uint8))
    (exif := Image.Exif())[274] = 6
    Image.fromarray(grainy).save(photo := folder / "photo", "JPEG", quality=92, exif=exif)
    for n in range(PHOTOS):
        (folder / f"{n}.jpg").unlink()
        os.link(photo, folder / f"{n}.jpg")
    with sync_playwright() as playwright:
        browser, command = (
            playwright.chromium.launch(executable_path=shutil.which("chromium")),
            [*ONELOOK, "label", folder, "--no-browser"],
        )
        for turn in range(ROUNDS):
            page = browser.new_page()
            os.sync()
            time.sleep(2)  # the browser is to be open already, and the files on the disk
            start = time.perf_counter()
            with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
                page.goto(
                    re.search(r"http://\S+", server.stderr.readline())[0], wait_until="commit"
                )
                page.wait_for_selector("canvas[data-view]")
                print(f"From the command to the first picture: {time.perf_counter() - start:.2f} s")
                for kind in ("12 megapixels", "640x480") if turn == ROUNDS - 1 else ():
                    waits = [time.sleep(0.5) or page.evaluate(NEXT) for _ in range(PHOTOS - 1)]
                    print(
                        f"Next picture, {kind}: median {np.median(waits):.0f} ms, "
                        f"worst {max(waits):.0f}, over 100: {sum(w > 100 for w in waits)}"
                    )
                server.terminate()
            page.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["train", "label"])
    parser.add_argument("--time", default="2m")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        {"train": train, "label": label}[arguments.part](Path(scratch), arguments)
