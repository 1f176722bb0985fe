"""Parameters that several commands share."""

from typing import Annotated

from cyclopts import Group, Parameter

from onelook.core.options import DetectOptions, ReadOptions, RuntimeOptions

_MODEL = (
    "A run folder, a model file, a Darknet .cfg or .weights, a name from `onelook models`, or "
    "hf:OWNER/NAME. By default DETR, which finds everyday objects."
)
AnyModel = Annotated[str | None, Parameter(name=["--model", "-m"], help=_MODEL)]
Detecting = Annotated[DetectOptions, Parameter(name="*", group=Group("What to keep", sort_key=0))]
Running = Annotated[
    RuntimeOptions, Parameter(name="*", group=Group("Running the model", sort_key=1))
]
Reading = Annotated[
    ReadOptions, Parameter(name="*", group=Group("Reading the dataset", sort_key=2))
]


def keep_opencv_to_one_thread() -> None:
    """Each core has a picture of its own, and OpenCV's idle threads would spin on them."""
    import cv2

    cv2.setNumThreads(1)


# The defaults. They are frozen, so sharing them is safe.
DETECTING, RUNNING, READING = DetectOptions(), RuntimeOptions(), ReadOptions()
