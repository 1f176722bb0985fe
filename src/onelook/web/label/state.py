"""One folder being labelled: its files, what is known of them, its model and its training."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from onelook.core.run import Run
from onelook.data.editing.workspace import Workspace
from onelook.web.label.survey import Survey, refuse_other_formats
from onelook.web.label.training import Training

if TYPE_CHECKING:
    from onelook.inference.detector import Detector
    from onelook.web.label.assistant import Assistant


_DIGITS = re.compile(r"\d+")


class Labelling:
    def __init__(self, folder: Path, config: Path | None) -> None:
        self.workspace = Workspace(folder)
        refuse_other_formats(self.workspace)
        self.survey, self.training = Survey(self.workspace), Training(folder, config, self._trained)
        self.assistant: Assistant | None = None
        self.models = 0  # that have been used, by which the page knows of a new one
        self.names = sorted(self.workspace.pictures, key=_naturally)

    def use(self, detector: "Detector") -> None:
        from onelook.web.label.assistant import Assistant

        if self.assistant:
            self.assistant.retired = True
        self.assistant, self.models = Assistant(detector, self.workspace), self.models + 1

    def status(self) -> dict[str, Any]:
        return {
            "folder": self.workspace.root.resolve().name,
            "classes": list(self.survey.classes),
            "total": len(self.names),
            "labelled": self.workspace.labelled,
            "surveying": self.survey.busy,
            "model": self.models,
            "scanned": self.assistant.scanned if self.assistant else 0,
            "training": self.training.status(),
        }

    def listing(
        self, show: str = "all", kind: str = "", order: str = "name"
    ) -> list[tuple[str, int | None, bool]]:
        """Each picture's name, its number of boxes if that is known, and whether it is labelled."""
        names, survey, labelled = self.names, self.survey, self.workspace.is_labelled
        if show == "problems":
            survey.start(thorough=True)
        tests = {
            "unlabelled": lambda name: not labelled(name),
            "labelled": labelled,
            "problems": survey.problems.__contains__,
            "class": lambda name: any(own == kind for own, _ in survey.boxes.get(name, ())),
        }
        names = list(filter(tests.get(show), names))
        if order != "name" and (model := self.assistant):
            model.scan()
            classes = list(survey.classes)
            if order == "doubt":
                names.sort(key=lambda name: (labelled(name), -model.doubt(name)))
            else:
                gaps = {
                    n: model.disagreement(n, survey.boxes[n], classes)
                    for n in names
                    if labelled(n) and n in survey.boxes
                }
                names.sort(key=lambda name: -gaps.get(name, -2))
        return [
            (n, len(survey.boxes[n]) if n in survey.boxes else None, labelled(n)) for n in names
        ]

    def _trained(self, run: Run) -> None:
        from onelook.inference.detector import Detector

        self.use(Detector.load(run))


def _naturally(name: str) -> str:
    """So that 2.jpg comes before 10.jpg."""
    return _DIGITS.sub(lambda digits: digits[0].zfill(20), name.lower())
