import threading
import webbrowser
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import onelook
from onelook.cli.parameters import RUNNING, Running


def label(
    folder: Path,
    /,
    *,
    model: Annotated[str | None, Parameter(name=["--model", "-m"])] = None,
    port: int = 0,
    config: Path | None = None,
    no_browser: bool = False,
    running: Running = RUNNING,
) -> None:
    """Label pictures in the browser. VOC and YOLO labels are edited in place.

    Parameters
    ----------
    folder
        The pictures, with their labels if they have any.
    model
        Any model that `predict` takes, to suggest boxes from the start.
    port
        By default, any that is free.
    config
        A YAML file of `onelook train` options, for the Train button.
    no_browser
        Only print the address.
    """
    from onelook.api.console import show_messages
    from onelook.data.folder import without_gc
    from onelook.web import hosting
    from onelook.web.label.app import make_app
    from onelook.web.label.state import Labelling

    def opened(url: str) -> None:
        if not no_browser:  # a browser in the terminal would not return
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    show_messages()
    with without_gc():
        state = Labelling(folder.expanduser(), config)
    with hosting.listen("127.0.0.1", port) as listener:
        if model:
            state.use(onelook.Detector.load(model, **asdict(running)))
        hosting.run(make_app(state), listener, opened)
