import re
import shutil
from pathlib import Path

import pytest

import onelook

from .making import TINY

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_python_example_runs(blocks, monkeypatch):
    train = onelook.train
    monkeypatch.setattr(onelook, "train", lambda data, time: train(data, epochs=1, **TINY))
    shutil.copytree(blocks, "my-pictures")
    shutil.copytree(blocks / "images", "photos")
    shutil.copy(blocks / "images/图 0.jpg", "photo.jpg")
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
