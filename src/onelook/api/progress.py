"""Showing a run to a person, from its events."""

from typing import Self

from rich.progress import BarColumn, Progress, TaskProgressColumn

from onelook.api.console import console, is_quiet, log
from onelook.core.run import Event
from onelook.core.units import count, format_duration

_SETTLED = 4.0  # seconds of training after which its pace can be trusted


class RunDisplay:
    """Call it with each event, inside `with`."""

    def __init__(self) -> None:
        columns = ("{task.description}", BarColumn(), TaskProgressColumn(), "{task.fields[left]}")
        hidden = is_quiet() or not console.is_terminal
        self._bar = Progress(
            *columns, console=console, auto_refresh=False, transient=True, disable=hidden
        )
        self._task = self._bar.add_task("Training", total=1, left="")
        self._first: Event | None = None
        self._epoch, self._left = 0.0, ""
        self._estimate_owed = False

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.live.stop()

    def __call__(self, event: Event) -> None:
        getattr(self, f"_{event['event']}")(event)

    def _plan(self, event: Event) -> None:
        self._estimate_owed = "epochs" in event
        length = count(event["epochs"], "epoch") if "epochs" in event else None
        tagged = f" and {event['tagged']:,} without boxes" * bool(event["tagged"])
        team = f" in each of {event['processes']} processes" * (event["processes"] > 1)
        log.info(
            f"Training {event['model']} from {event['start'] or 'random weights'} "
            f"for {length or format_duration(event['time'])} "
            f"on {count(event['train'], 'picture')}{tagged}, "
            f"validating on {event['val']:,} ({event['val_source']}).\n"
            f"Device {event['device']}{team}, precision {event['precision']}, "
            f"{count(event['threads'], 'thread')}, input size {'x'.join(map(str, event['size']))}, "
            f"batch {event['batch']}, seed {event['seed']}."
        )
        if not event["start"] and not event["backbone"]:
            log.info("To start from ImageNet instead, give --backbone mobilenetv4_conv_small.")

    def _step(self, event: Event) -> None:
        first = self._first = self._first or event  # the steps before it were warming up
        self._epoch, seconds = event["epoch"], event["seconds"] - first["seconds"]
        if event["progress"] > first["progress"]:
            left = seconds * (1 - event["progress"]) / (event["progress"] - first["progress"])
            self._left = f"{format_duration(left)} left" if event["progress"] < 1 else ""
            if self._estimate_owed and seconds >= _SETTLED:
                self._estimate_owed = False
                total = format_duration(event["seconds"] + 1.05 * left + 5)  # with validation
                log.info(f"This will take about {total} in all. --time sets the length instead.")
        description = f"epoch {self._epoch:.1f}, loss {sum(event['losses'].values()):.2f}"
        self._bar.update(
            self._task, completed=event["progress"], description=description, left=self._left
        )
        self._bar.refresh()

    def _validation(self, event: Event) -> None:
        log.info(
            f"{event['progress']:5.0%}  AP {event['ap']:.3f}  AP50 {event['ap50']:.3f}  "
            f"{_one_box(event)}{'best' if event['best'] else '    '}  {self._left}".rstrip()
        )

    def _interrupted(self, event: Event) -> None:
        log.warning("Stopped. Exporting the best weights so far; Ctrl-C again gives up.")
        log.info("The same command with --resume goes on from here.")

    def _resumed(self, event: Event) -> None:
        self._first, self._estimate_owed = None, False
        log.info(f"Going on from {event['progress']:.0%}.")

    def _stale(self, event: Event) -> None:
        log.info(f"Stopping early: no gain in {count(event['validations'], 'validation')}.")

    def _finish(self, event: Event) -> None:
        log.info(
            f"Done in {format_duration(event['seconds'])}, {self._epoch:.0f} epochs. "
            f"On the validation pictures model.onnx has AP {event['ap']:.3f} and "
            f"AP50 {event['ap50']:.3f}; the trained network has AP {event['network_ap']:.3f}.\n"
            f"Their boxes agree within {event['box_difference']:.3f} px at float32. "
            f"The threshold is {event['threshold']:.2f}, with F1 {event['f1']:.3f}."
        )


def _one_box(event: Event) -> str:
    if "mean_iou" not in event:
        return ""
    return f"error {event['pixel_error']:.1f} px  IoU {event['mean_iou']:.3f}  "
