import re
import shlex
import shutil
from pathlib import Path

import pytest

import onelook
from onelook.darknet.networks import describe
from onelook.darknet.published import Published

from .making import TINY, random_weights, write
from .test_video import film

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_python_example_runs(blocks, monkeypatch):
    train = onelook.train
    monkeypatch.setattr(onelook, "train", lambda data, time: train(data, epochs=1, **TINY))
    shutil.copytree(blocks, "my-pictures")
    shutil.copytree(blocks / "images", "photos")
    shutil.copy(blocks / "images/图 0.jpg", "photo.jpg")
    film(Path("clip.mp4"), frames=3)
    text = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", text, re.S)[1], {})
    assert Path("drawn.jpg").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, heading in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text("utf-8")):
        content = (page.parent / file).read_bytes().lower()
        assert not heading or f"# {heading.replace('-', ' ')}".encode() in content


def test_ci_runs_the_readme_s_test_command():
    (command,) = re.findall(r"^python3 .*pytest$", (ROOT / "README.md").read_text("utf-8"), re.M)
    assert command in (ROOT / ".ci/run").read_text("utf-8")


RECIPES = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/recipes.md").read_text("utf-8"), re.S)


@pytest.mark.parametrize("number", range(5))
def test_a_recipe_runs_at_toy_size(number, cli, blocks, monkeypatch):
    shutil.copytree(blocks, "my-pictures")
    shutil.copytree(blocks / "images", "photos")
    write(Path("anchors.txt"), "10,14, 23,27, 37,58, 81,82, 135,169, 344,319")
    words = shlex.split(RECIPES[number].replace("\\\n", " "))[1:]
    if "runs/ssd" in words:
        onelook.train(blocks, "ssd300-mobilenetv2", epochs=1, width=0.1, out="runs/ssd", **TINY)
    if "yolov3-spp.weights" in words:
        write(Path("my-yolov3-spp.cfg"), describe("yolov3-spp", 20, 0.05).text())
        random_weights(
            write(Path("coco.cfg"), describe("yolov3-spp", 80, 0.05).text()),
            Path("yolov3-spp.weights"),
        )
    published = write(Path("v4.cfg"), describe("yolov4-tiny", 80).text())
    monkeypatch.setattr(Published, "fetch", lambda _: random_weights(published, Path("v4.weights")))
    for flag, small in (("--size", "64"), ("--epochs", "2")):
        if flag in words:
            words[words.index(flag) + 1] = small
    cli(*words)
    assert len(RECIPES) == 5 and (
        list(Path().glob("runs/my-pictures/model.onnx")) or Path("results/txt").is_dir()
    )
