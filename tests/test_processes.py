"""Promises about whole processes: what they import, what they connect to, and their locale."""

import json
import os
import shutil
import socket
import subprocess
import sys

import pytest

from .making import TINY, TINY_FLAGS, write

WITHOUT_TORCH = "import sys; sys.modules.update(torch=None, timm=None)\n"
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
        WITHOUT_TORCH + MAIN,
        "predict",
        blocks / "images/图 70.jpg",
        "-m",
        run.folder,
        "--out",
        "o",
        "--json",
    )
    assert len(json.loads(done.stdout)["detections"]) == 2
    assert "Report:" in python(WITHOUT_TORCH + MAIN, "eval", blocks, "-m", run.folder).stdout
    done = python(WITHOUT_TORCH + MAIN, "train", blocks)
    assert (
        done.returncode == 1
        and 'pip install ".[train]"' in done.stderr
        and "Traceback" not in done.stderr
    )


def test_a_legacy_code_page_and_a_script_without_a_main_guard(blocks, tmp_path):
    script = write(
        tmp_path / "script.py",
        "import multiprocessing, onelook\nmultiprocessing.set_start_method('spawn')\n"
        f"onelook.train({str(blocks)!r}, epochs=1, out='run', **{TINY})\n",
    )
    legacy = {
        "PYTHONIOENCODING": "cp1252",
        "PYTHONWARNDEFAULTENCODING": "1",
        "PYTHONWARNINGS": "error::EncodingWarning:onelook",
    }
    done = python(f"import runpy; runpy.run_path({str(script)!r}, run_name='__main__')", **legacy)
    assert done.returncode == 0 and done.stderr.count("Training onelook-n") == 1, done.stderr
    for command in (["eval", blocks], ["predict", blocks / "images/图 70.jpg"]):
        done = python(MAIN, *command, "-m", "run", **legacy)
        assert done.returncode == 0 and "\\u" in done.stdout, done.stderr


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
def test_nothing_opens_a_network_connection(blocks, tmp_path):
    """Traced at the system call, so that native libraries are seen too."""
    log = tmp_path / "calls.txt"
    trace = ["strace", "-f", "--seccomp-bpf", "-o", log, "-e", "trace=connect,sendto,sendmmsg"]

    def connections(code):
        done = python(code, wrapper=trace, HOME=str(tmp_path))
        assert done.returncode == 0, done.stderr
        return [line for line in log.read_text().splitlines() if "AF_INET" in line]

    assert connections(
        "from socket import *; s = create_server(('127.0.0.1', 0))\n"
        "socket().connect(s.getsockname())"
    )
    commands = [
        ["train", str(blocks), "--epochs", "1", "--out", "run", *TINY_FLAGS],
        ["eval", str(blocks), "-m", "run", "--runtime", "onnxruntime"],
        ["predict", str(blocks), "-m", "run"],
    ]
    assert not connections(f"from onelook.cli.main import main\nfor c in {commands}: main(c)")


def test_ctrl_c_still_works_after_detectors_have_come_and_gone(run):
    done = python(
        "import onelook, signal\n"
        f"a, b = (onelook.Detector.load({str(run.folder)!r}) for _ in 'ab')\n"
        "del a, b\nsignal.raise_signal(signal.SIGINT)"
    )
    assert "KeyboardInterrupt" in done.stderr
