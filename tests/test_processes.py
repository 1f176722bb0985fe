"""Promises about whole processes: what they import, what they connect to, and their locale."""

import json
import os
import shutil
import socket
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import safetensors.torch
import timm

from .making import NAMES, SMALL_CFG, free_port, random_weights, texture, write
from .test_deploy import small
from .test_video import film

EXTRAS = ["torch", "timm", "av", "onnx", "onnxruntime"]
BASE_INSTALL = f"import sys; sys.modules.update(dict.fromkeys({EXTRAS}))\n"
MAIN = "from onelook.cli.main import main; main()\n"


def python(code, *arguments, wrapper=(), **variables):
    # As a user's shell has it: without the switches that importing onelook set, and not in CI,
    # where OpenVINO holds its telemetry back by itself.
    clean = {k: v for k, v in os.environ.items() if "TELEMETRY" not in k and k != "CI"}
    command = [*wrapper, sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, env=clean | variables, encoding="utf-8", errors="replace"
    )


def test_help_imports_nothing_heavy():
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))\n"
    for command in ([], ["train"]):
        done = python(report + MAIN, *command, "--help")
        assert done.returncode == 0 and "Usage: onelook" in done.stdout
        assert "cyclopts" in done.stderr.split() and not {"numpy", "PIL", "torch"} & set(
            done.stderr.split()
        )


def test_prediction_and_scoring_need_no_torch_and_training_says_what_to_install(run, blocks):
    done = python(
        BASE_INSTALL + MAIN,
        "predict",
        blocks / "images/图 70.jpg",
        "-m",
        run.folder,
        "--out",
        "o",
        "--json",
    )
    assert len(json.loads(done.stdout)["detections"]) == 2
    assert "Report:" in python(BASE_INSTALL + MAIN, "eval", blocks, "-m", run.folder).stdout
    done = python(BASE_INSTALL + MAIN, "train", blocks)
    assert (
        done.returncode == 1
        and 'pip install ".[train]"' in done.stderr
        and "Traceback" not in done.stderr
    )


@pytest.mark.parametrize(
    ("words", "extra"),
    [
        (["predict", "clip.mp4"], "video"),
        (["export", "--to", "onnx", "--out", "o"], "export"),
        (["predict", "a.jpg", "--runtime", "onnxruntime"], "export"),
    ],
)
def test_a_missing_extra_is_named(run, words, extra):
    write(Path("clip.mp4"), b"")
    write(Path("a.jpg"), texture(0))
    done = python(BASE_INSTALL + MAIN, *words, "-m", run.folder)
    assert f'pip install ".[{extra}]"' in done.stderr and "Traceback" not in done.stderr


def test_the_wheel_holds_the_pages_and_asks_no_index_for_onelook(tmp_path):
    root = Path(__file__).parents[1]
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=root, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = wheel.namelist()
        about = wheel.read(next(name for name in names if name.endswith("METADATA")))
    files = (p for p in (root / "src").rglob("*") if p.is_file() and p.suffix != ".pyc")
    assert {file.relative_to(root / "src").as_posix() for file in files} <= set(names)
    # A server installs these lines as they stand, and that name on an index is not ours.
    assert b"Requires-Dist: torch" in about and b"Requires-Dist: onelook" not in about


def every_job(data, folder):
    """A script that takes a dataset through the commands that end by themselves."""
    own, run, cfg = f"{folder}/划 分", f"{folder}/训 练", f"{folder}/网 络.cfg"
    commands = [
        ["data", "check", data, "--out", f"{folder}/检 查"],
        ["data", "anchors", data, "--out", f"{folder}/锚 框"],
        ["data", "collect", data, "--limit", "3", "--out", f"{folder}/收 集"],
        ["data", "split", data, "--out", own],
        ["train", own, "-m", "start", "--epochs", "1", "--rate", "1e-6", "--size", "128",
         "--tensorboard", "--out", run],
        ["eval", own, "-m", run, "--runtime", "onnxruntime", "--out", f"{folder}/评 分"],
        ["export", "-m", run, "--to", "openvino", "--int8", "--data", own,
         "--max-ap-loss", "1", "--out", f"{folder}/导 出"],
        ["predict", f"{folder}/收 集", f"{folder}/视 频.mp4", "-m", run,
         "--crop", "--save", "csv,txt", "--out", f"{folder}/结 果"],
        ["export", "-m", cfg, "--to", "darknet", "--out", f"{folder}/导 出"],
        ["bench", "-m", run, "--runs", "1"],
        ["models"],
    ]  # fmt: skip
    return f"""import multiprocessing, os, shutil
multiprocessing.set_start_method("spawn")
from onelook.cli.main import main
def local(word):  # as a shell of this locale gives it
    return os.fsdecode(word.encode(os.environ.get("NAMES_IN", "utf-8")))
os.makedirs(local({folder!a}), exist_ok=True)
for old, new in (("clip.mp4", "视 频.mp4"), ("m.cfg", "网 络.cfg"), ("m.weights", "网 络.weights")):
    shutil.copy(old, local({folder!a} + "/" + new))
for command in {commands!a}:
    main(list(map(local, command)))
"""


@pytest.fixture
def makings(run):
    shutil.copytree(run.folder, "start")
    film(Path("clip.mp4"), frames=3)
    random_weights(write(Path("m.cfg"), SMALL_CFG), Path("m.weights"))


@pytest.mark.skipif(not shutil.which("localedef"), reason="needs localedef")
@pytest.mark.parametrize(("locale", "code"), [("zh_CN.GBK", "gbk"), ("C", "utf-8")])
def test_a_legacy_locale_spawn_and_no_main_guard(blocks, makings, tmp_path, locale, code):
    def local(name):
        return Path(os.fsdecode(str(name).encode(code)))

    if locale != "C":
        subprocess.run(["localedef", "-f", "GBK", "-i", "zh_CN", tmp_path / locale], check=True)
    for file in blocks.rglob("*.*"):
        write(local(Path("我 的/数 据", file.relative_to(blocks))), file.read_bytes())
    legacy = {"LC_ALL": locale, "LOCPATH": str(tmp_path), "NAMES_IN": code}
    legacy |= {"PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONWARNDEFAULTENCODING": "1"}
    legacy |= {"PYTHONWARNINGS": "error::EncodingWarning:onelook"}
    legacy |= {"ONELOOK_CACHE": str(local("我 的/.缓 存").absolute())}
    check = "import sys; assert sys.getfilesystemencoding() != 'utf-8'\n"
    write(Path("script.py"), check + every_job("我 的/数 据", "我 的"))
    done = python("import runpy; runpy.run_path('script.py', run_name='__main__')", **legacy)
    assert done.returncode == 0 and done.stderr.count("Training onelook-n") == 1, done.stderr
    assert "train 56, val 12, test 12" in done.stdout and "listed-not-found" not in done.stdout
    assert NAMES[0] in local("我 的/结 果/detections.csv").read_text("utf-8")
    assert len(list(local("我 的/结 果/crops").iterdir())) == 2


def test_no_network_for_the_backbone_is_explained(blocks, tmp_path):
    with socket.socket() as closed:  # bound but not listening, so connections are refused
        closed.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{closed.getsockname()[1]}"
        done = python(
            MAIN,
            "train",
            blocks,
            HF_HOME=str(tmp_path),
            HF_HUB_CACHE=str(tmp_path),
            HF_ENDPOINT=endpoint,
        )
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "--backbone-weights" in done.stderr and "HF_ENDPOINT" in done.stderr


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_nothing_opens_a_network_connection(blocks, makings, tmp_path):
    """Traced at the system call, so that native libraries are seen too."""
    log, home = tmp_path / "calls.txt", tmp_path / "用 户"
    home.mkdir()
    trace = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-o",
        log,
        "-e",
        "trace=connect,sendto,sendmsg,sendmmsg",
    ]
    hub = {
        "HF_HUB_CACHE": str(tmp_path / "hub"),
        "HF_ENDPOINT": "http://127.0.0.1:" + str(free_port()),
    }

    def connections(code):
        done = python(code, wrapper=trace, HOME=str(home), TMPDIR=str(home), **hub)
        assert done.returncode == 0, done.stderr
        return [line for line in log.read_text().splitlines() if "AF_INET" in line]

    assert connections(
        "from socket import *; s = create_server(('127.0.0.1', 0))\n"
        "socket().connect(s.getsockname())"
    )
    assert not connections(every_job(str(blocks), "out"))

    # The servers only answer, and a backbone that is in the cache is not asked after.
    repository = tmp_path / "hub/models--timm--test_resnet.r160_in1k"
    write(repository / "refs/main", "0" * 40)
    weights = safetensors.torch.save(timm.create_model("test_resnet").state_dict())
    write(repository / "snapshots" / ("0" * 40) / "model.safetensors", weights)
    model, processor = small("Detr")
    for part in (model, processor):
        part.save_pretrained("hub")
    commands = [
        ["train", str(blocks), "--backbone", "test_resnet", "--epochs", "1", "--size", "64"],
        ["predict", str(blocks / "images/图 0.jpg"), "-m", "hf:hub"],
        ["serve", "-m", "start", "--port", "0"],
        ["label", str(blocks), "-m", "start", "--no-browser"],
    ]
    assert not connections(
        "import uvicorn; from onelook.cli.main import main\n"
        "async def at_once(server): pass\nuvicorn.Server.main_loop = at_once\n"
        f"for command in {commands}: main(command)"
    )


def test_ctrl_c_still_works_after_detectors_have_come_and_gone(run):
    done = python(
        "import onelook, signal\n"
        f"a, b = (onelook.Detector.load({str(run.folder)!r}) for _ in 'ab')\n"
        "del a, b\nsignal.raise_signal(signal.SIGINT)"
    )
    assert "KeyboardInterrupt" in done.stderr
