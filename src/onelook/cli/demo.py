from pathlib import Path

import onelook
from onelook.core.options import SynthOptions


def demo(*, out: Path | None = None, time: str = "1m", backbone_weights: str | None = None) -> None:
    """Generate a small dataset, train on it, score the model and draw what it finds.

    Parameters
    ----------
    out
        A new folder for everything. By default, one under runs/.
    time
        How long to train.
    backbone_weights
        The backbone's weights as a local .safetensors file, or `none` to start from random.
    """
    from onelook.api.console import log, show_messages
    from onelook.api.saving import ResultsFolder
    from onelook.cli.evaluate import print_scores
    from onelook.core.extras import require_extra
    from onelook.core.files import fresh_folder
    from onelook.data.synth.generate import synthesise
    from onelook.data.synth.shapes import write_shapes
    from onelook.media.sources import mark_as_results

    show_messages()
    require_extra("Training", "train")
    folder = fresh_folder(out, "demo")
    mark_as_results(folder)  # so that it never joins a dataset that it lies in
    log.info("Generating 400 labelled pictures.")
    sprites, backgrounds = folder / "sprites", folder / "backgrounds"
    write_shapes(sprites, backgrounds)
    synthesise(
        sprites,
        backgrounds,
        folder / "data",
        SynthOptions(count=400, size="512x384", objects="2-6", scale="0.15-0.4", rotate=25),
    )

    dataset = onelook.load_dataset(folder / "data")
    run = onelook.train(dataset, time=time, out=folder / "run", backbone_weights=backbone_weights)
    detector = onelook.Detector.load(run)
    print_scores(onelook.evaluate(dataset, detector, out=folder / "scores"))
    pictures = [sample.file for sample in dataset.split("test")[:12]]
    results = ResultsFolder(folder / "results", pictures)
    results.save_drawn(detector.stream(pictures))
    print(f"Model: {run.model}\nDrawn pictures: {results.folder}")
    print(f"Report: {(folder / 'scores' / 'report.html').resolve()}")
