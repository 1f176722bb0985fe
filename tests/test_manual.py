"""Every command that the manual sets on a line of its own, page by page and at toy size."""

import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx2
import pytest
import safetensors.torch
import timm

import onelook
from onelook.cli.main import app
from onelook.darknet.networks import describe
from onelook.darknet.published import Published
from onelook.data.synth.shapes import write_shapes

from .making import NAMES, SMALL_CFG, TINY, TINY_FLAGS, random_weights, serving, write
from .test_collect import server  # noqa: F401
from .test_docs import PAGES
from .test_remote import relay, sshd  # noqa: F401
from .test_video import film


def commands(page):
    text = page.read_text("utf-8").replace("\\\n", " ")
    blocks = re.findall(r"```sh\n(.*?)```", text, re.S) + re.findall(r"^    (\S.*)", text, re.M)
    lines = (line for block in blocks for line in block.splitlines())
    return [shlex.split(s, comments=True) for s in lines if re.match("onelook|curl|torchrun", s)]


def lay_out_files(blocks, web):
    """All that the manual's readers are taken to have."""
    for name in ("my-pictures", "我的图片", "boxed"):
        shutil.copytree(blocks, name)
    for number, name in enumerate(["photos", "more", "old-photos", "tagged/cat", "."] * 2):
        write(Path(name, f"{number}.jpg"), (blocks / f"images/图 {number}.jpg").read_bytes())
    for name in ("photo.jpg", "dog.jpg", "street.jpg"):
        shutil.copy("4.jpg", name)
    film(Path("clip.mp4"), frames=3)
    write_shapes(Path("sprites"), Path("backgrounds"), each=3)
    write(Path("urls.txt"), f"{web.url}/picture/1.png")
    write(Path("anchors.txt"), "10,14, 23,27, 37,58, 81,82, 135,169, 344,319")
    write(Path("tree.txt"), "\n".join(["cat", NAMES[0], "blue"]))
    for file in Path("boxed/xml").iterdir():  # a slash would be a step in the tree
        write(file, re.sub("&lt;/?b&gt;", "", file.read_text("utf-8")))
    box = {"category_id": 1, "bbox": [1, 2, 30, 40], "score": 0.5}
    write(Path("results.json"), [{"image_id": "图 70"} | box])
    random_weights(write(Path("yolov4-tiny-obj.cfg"), SMALL_CFG), Path("yolov4-tiny-obj.weights"))
    write(Path("my-yolov3-spp.cfg"), describe("yolov3-spp", 20, 0.05).text())
    coco = write(Path("coco.cfg"), describe("yolov3-spp", 80, 0.05).text())
    random_weights(coco, Path("yolov3-spp.weights"))
    backbone = timm.create_model(TINY["backbone"]).state_dict()
    safetensors.torch.save_file(backbone, "model.safetensors")
    for name, text in (
        ("obj.data", "train=ImageSets/Main/train.txt\nvalid=ImageSets/Main/val.txt"),
        ("data.yaml", "train: ImageSets/Main/train.txt\nval: ImageSets/Main/val.txt"),
    ):
        write(Path("my-pictures", name), text)


@pytest.fixture
def toy_training(run, monkeypatch):
    """One short epoch. The default model starts from one that has learnt, so that it scores."""
    train = onelook.train

    def toy(data, model=None, **options):
        small = {"time": None, "epochs": 1, "size": 64}
        if options.get("resume"):
            small = {}
        elif options.get("backbone_weights"):
            small["backbone"] = TINY["backbone"]
        elif options.get("backbone"):
            small |= TINY | {"size": 64, "width": 0.1}
        elif model is None:
            model, small = run.folder, small | {"size": TINY["size"], "rate": 1e-6}
        if options.get("on"):
            small["remote_python"] = sys.executable
        return train(data, model, **options | small)

    def fetch(_):
        return random_weights(
            write(Path("v4.cfg"), describe("yolov4-tiny", 80).text()), Path("v4.weights")
        )

    monkeypatch.setattr(onelook, "train", toy)
    monkeypatch.setattr(Published, "fetch", fetch)
    monkeypatch.setattr("onelook.inference.detector.DEFAULT_MODEL", run.folder)


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_a_page_s_commands_run(page, cli, blocks, run, server, toy_training, request):  # noqa: F811
    lay_out_files(blocks, server)
    url = None
    with ExitStack() as stack:
        for program, *words in commands(page):
            if "runs/first" in words and words[0] != "train" and not Path("runs/first").exists():
                shutil.copytree(run.folder, "runs/first")
            if "runs/ssd" in words:
                onelook.train(blocks, "ssd300-mobilenetv2", out="runs/ssd", backbone="any")
            words = [f"my-pictures/{w}" if w in ("obj.data", "data.yaml") else w for w in words]
            if program == "curl":
                words = [word.replace("http://127.0.0.1:8000", url) for word in words]
                assert b'"box"' in outside("curl", "--fail", "--noproxy", "*", *words)
            elif program == "torchrun":
                words = [{"4": "2", "100": "1"}.get(word, word) for word in words]
                launcher = (sys.executable, "-m", "torch.distributed.run", "--standalone")
                assert b"model.onnx" in outside(
                    *launcher, "--local-addr", "127.0.0.1", *words, *TINY_FLAGS
                )
            elif words[0] in ("serve", "label"):
                words = [word for word in words if word not in ("--port", "8000")]
                url, _ = stack.enter_context(
                    serving(*words, *["--no-browser"] * (words[0] == "label"))
                )
                assert "<title>" in httpx2.get(url, trust_env=False).text
            elif "--show" in words:  # of a camera
                assert app.parse_args(words, exit_on_error=False)[1].kwargs["show"]
            else:
                if "--on" in words:
                    words[words.index("--on") + 1] = request.getfixturevalue("relay").address
                words += ["--search-url", f"{server.url}/search"] * ("--search" in words)
                words += ["--backbone-weights", "none"] * (words[0] == "demo")
                words += ["--count", "6"] * ("synth" in words)
                assert cli(*words).out


def outside(*command):
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    done = subprocess.run(command, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


@pytest.mark.parametrize("page", ["python.md", "coming-from.md"])
def test_a_page_s_snippet_runs(page, blocks, run, server, toy_training):  # noqa: F811
    lay_out_files(blocks, server)
    text = (PAGES[0].with_name("docs") / page).read_text("utf-8")
    exec(re.search(r"```python\n(.*?)```", text, re.S)[1], {})
    assert Path("drawn.jpg").exists()


def test_no_snippet_is_left_out():
    """That of deployment.md is compared with `Detector` among the tests of exports."""
    snippets = {page.name: page.read_text("utf-8").count("```python") for page in PAGES}
    assert {name: n for name, n in snippets.items() if n} == dict.fromkeys(
        ("coming-from.md", "deployment.md", "python.md"), 1
    )
