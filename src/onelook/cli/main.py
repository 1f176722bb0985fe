"""The `onelook` command. Each command imports what it needs when it runs, so help is instant."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence

from cyclopts import App, Parameter

import onelook
from onelook.cli import data, remote
from onelook.cli.bench import bench
from onelook.cli.demo import demo
from onelook.cli.evaluate import evaluate
from onelook.cli.export import export
from onelook.cli.label import label
from onelook.cli.models import models
from onelook.cli.predict import predict
from onelook.cli.serve import serve
from onelook.cli.train import train
from onelook.core.errors import OnelookError

app = App(
    name="onelook",
    help="From a folder of labelled pictures to a fast object detector.",
    help_format="plaintext",
    version=onelook.__version__,
    default_parameter=Parameter(negative=()),
    result_action="return_none",
)
app.command(demo, sort_key=0)
app.command(train, sort_key=1)
app.command(evaluate, name="eval", sort_key=2)
app.command(predict, sort_key=3)
app.command(export, sort_key=4)
app.command(bench, sort_key=5)
app.command(serve, sort_key=6)
app.command(label, sort_key=7)
app.command(models, sort_key=8)
app.command(data.app)
app.command(remote.app)


def main(arguments: Sequence[str] | None = None) -> None:
    atexit.register(gc.freeze)  # collecting the libraries' objects would delay the exit by 0.2 s
    gc.set_threshold(100_000)  # and, while they load, the start by a fifth
    # OpenVINO does without its converter, which takes as long to import as all the rest of it.
    sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a legacy code page lacks some letters
            stream.reconfigure(errors="backslashreplace")
    try:
        app(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # as in `onelook predict ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (OnelookError, OSError) as error:
        from onelook.api.console import console, printable

        about = (
            f"{error.filename or 'The system says'}: {error.strerror}."
            if isinstance(error, OSError) and error.strerror
            else error
        )
        console.print(printable(f"Error: {about}"), style="red")
        sys.exit(1)
