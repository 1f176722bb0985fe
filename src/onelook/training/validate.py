"""Running the network in training on validation pictures, by the same steps as prediction."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice

import numpy as np
import torch

from onelook.core.detections import Detections
from onelook.core.spec import ModelSpec
from onelook.data.dataset import Sample
from onelook.inference.postprocess import SCORING_THRESHOLD, postprocess, scoring_limit
from onelook.media.resize import Input, fitted_size, prepare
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
    spec, limit = replace(spec, threshold=SCORING_THRESHOLD), scoring_limit(samples)
    by_shape = sorted(samples, key=lambda sample: fitted_size(sample.size, spec.sizing))
    found = {}
    for batch in _batches(by_shape, store, spec):
        boxes, scores = candidates(network, [source for _, source in batch], hardware)
        for i, (sample, source) in enumerate(batch):
            found[sample] = postprocess(boxes[i], scores[i], source, spec, limit)
    return [found[sample] for sample in samples]


@torch.no_grad()
def candidates(
    network: Network, inputs: Sequence[Input], hardware: Hardware
) -> tuple[np.ndarray, np.ndarray]:
    """Boxes (B, A, 4) and scores (B, A, C) of inputs of one shape."""
    pixels = torch.from_numpy(np.stack([source.pixels for source in inputs])).to(hardware.device)
    with hardware.autocast():
        raw = network(pixels)
    boxes, scores = network.decode(raw)
    return boxes.cpu().numpy(), scores.cpu().numpy()


def _batches(
    samples: Sequence[Sample], store: PictureStore, spec: ModelSpec
) -> Iterator[list[tuple[Sample, Input]]]:
    prepared = ((sample, prepare(store[sample], spec.sizing)) for sample in samples)
    for _, alike in groupby(prepared, key=lambda pair: pair[1].pixels.shape):
        while batch := list(islice(alike, _BATCH)):
            yield batch
