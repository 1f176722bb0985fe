import os
from dataclasses import asdict
from typing import Annotated

from cyclopts import Parameter

import onelook
from onelook.cli.parameters import (
    DETECTING,
    RUNNING,
    AnyModel,
    Detecting,
    Running,
    keep_opencv_to_one_thread,
)
from onelook.core.options import ServeOptions

_OPTIONS = ServeOptions()


def serve(
    *,
    model: AnyModel = None,
    options: Annotated[ServeOptions, Parameter(name="*")] = _OPTIONS,
    detecting: Detecting = DETECTING,
    running: Running = RUNNING,
) -> None:
    """Answer POST /detect over HTTP, with a page to try it on."""
    from onelook.api.console import show_messages
    from onelook.web import hosting
    from onelook.web.serve import make_app

    show_messages()
    keep_opencv_to_one_thread()
    token = options.token or os.environ.get("ONELOOK_TOKEN")
    with hosting.listen(options.host, options.port, token) as listener:
        detector = onelook.Detector.load(model, **asdict(running))
        hosting.run(make_app(detector, detecting, options, token), listener)
