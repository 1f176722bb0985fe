"""Running the network in training on validation pictures, by the same steps as prediction."""

from collections.abc import Iterator, Sequence
from itertools import groupby, islice

import numpy as np
import torch

from onelook.core.detections import Detections
from onelook.core.options import DetectOptions
from onelook.core.spec import ModelSpec
from onelook.data.dataset import Sample
from onelook.inference.model_file import Candidates
from onelook.inference.postprocess import SCORING_THRESHOLD, Policy, postprocess, scoring_limit
from onelook.media.resize import Input, fitted_size, prepare
from onelook.metrics.coco import Coco
from onelook.metrics.one_box import one_box_scores
from onelook.models.base import Network
from onelook.training.hardware import Hardware
from onelook.training.store import PictureStore

_BATCH = 8


def detect(
    network: Network,
    samples: Sequence[Sample],
    store: PictureStore,
    spec: ModelSpec,
    hardware: Hardware,
) -> list[Detections]:
    """The detections of each sample, down to the scoring threshold."""
    policy = Policy.of(spec, DetectOptions(conf=SCORING_THRESHOLD, limit=scoring_limit(samples)))
    by_shape = sorted(samples, key=lambda sample: fitted_size(sample.size, spec.sizing))
    found = {}
    for batch in _batches(by_shape, store, spec):
        outputs = candidates(network, [source.pixels for _, source in batch], hardware)
        for (sample, source), own in zip(batch, outputs, strict=True):
            found[sample] = postprocess(own, source, policy)
    return [found[sample] for sample in samples]


def summary(truth: Sequence[Detections], found: Sequence[Detections]) -> dict[str, float]:
    coco = Coco(truth, found).scores().summary
    return {key: value for key, value in coco.items() if value is not None} | one_box_scores(
        truth, found
    )


@torch.no_grad()
def candidates(
    network: Network, inputs: Sequence[np.ndarray], hardware: Hardware
) -> list[Candidates]:
    """Of inputs of one shape."""
    with hardware.autocast():
        raw = network(torch.from_numpy(np.stack(inputs)).to(hardware.device))
    outputs = [values.cpu().numpy() for values in network.decode(raw)]
    return [Candidates(*own) for own in zip(*outputs, strict=True)]


def _batches(
    samples: Sequence[Sample], store: PictureStore, spec: ModelSpec
) -> Iterator[list[tuple[Sample, Input]]]:
    prepared = ((sample, prepare(store[sample], spec.sizing)) for sample in samples)
    for _, alike in groupby(prepared, key=lambda pair: pair[1].pixels.shape):
        while batch := list(islice(alike, _BATCH)):
            yield batch
