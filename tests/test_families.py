"""What every entry of the catalogue must do. An entry joins by being in it."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import onelook
from onelook import Detections, Detector
from onelook.core.boxes import iou
from onelook.core.catalogue import CATALOGUE
from onelook.data.dataset import Sample
from onelook.models.export import candidates, export
from onelook.models.families import family
from onelook.models.weights import load_network, save_network
from onelook.training.optimiser import Optimiser

from .making import assembled, scene, targets

pytestmark = pytest.mark.parametrize("name", CATALOGUE)
SIZE = (128, 96)


def shrunk(name, samples=(), **options):
    millions = CATALOGUE[name].parameters / 1e6
    if millions > 10 and family(name).backbone:
        options["backbone"] = "test_resnet"
    return assembled(
        name,
        samples,
        size=SIZE,
        width=1 if millions < 2 else 0.25 if millions < 50 else 0.125,
        **options,
    )


def test_a_few_pictures_are_fitted_and_the_export_finds_their_boxes(name):
    rng = np.random.default_rng(0)
    scenes = [scene(rng, SIZE, 1 if name == "single-box" else 2) for _ in range(3)]
    scenes.append((np.full_like(scenes[0][0], 120), []))
    truths = [
        Detections(np.array([box for _, box in s]), [k for k, _ in s], ("a", "b"))
        for _, s in scenes
    ]
    model = shrunk(name, [Sample("", "", SIZE, truth) for truth in truths])
    rows = [(box, label, i) for i, (_, objects) in enumerate(scenes) for label, box in objects]
    pixels, wanted = (
        torch.tensor(np.stack([p for p, _ in scenes])),
        targets(*zip(*rows, strict=True)),
    )
    network, recipe, losses = model.network, model.family.recipe, []
    optimiser = Optimiser(model, recipe)
    for layer in network.modules():
        if isinstance(layer, torch.nn.Dropout):
            layer.p = 0  # it is there to prevent just such a fit
    for step in range(STEPS := 120):
        network.train(step < 90)  # four pictures' own statistics differ from the running ones
        losses.append(sum(network.loss(network(pixels), wanted).values()))
        losses[-1].backward()
        assert optimiser.step(
            recipe.rate * min((step + 1) / 5, 1, 2 - 2 * step / STEPS), torch.float32
        )
    assert losses[-1] < losses[0] / 2

    # YOLO leaves a second box on an object untaught, and DIoU-NMS may then let it through.
    file = export(network, replace(model.spec, nms_distance=None))
    for (picture, _), truth in zip(scenes, truths, strict=True):
        found = Detector(file, precision="float32")(picture, conf=0.5)
        found = found[np.argsort(found.boxes[:, 0])]
        assert found.labels.tolist() == truth.labels.tolist()
        assert (iou(found.boxes, truth.boxes).diagonal() > 0.85).all()

    shapes = [SIZE[::-1]] if model.spec.sizing.fixed else [(32, 160), (128, 96)]
    for runtime in ("openvino", "onnxruntime"):
        engine = Detector(file, runtime, "float32").runtime
        for shape in shapes:
            picture = np.ascontiguousarray(np.tile(scenes[0][0], (2, 2, 1))[: shape[0], : shape[1]])
            ours, theirs = candidates(network, picture), engine.run(picture, crowded=False)
            assert abs(ours.boxes.clip(0, 160) - theirs.boxes.clip(0, 160)).max() < 0.5
            assert abs(ours.scores - theirs.scores).max() < 2e-3


def test_empty_pictures_train_and_push_scores_down(name):
    empty = Sample("", "", SIZE, Detections(np.zeros((0, 4)), [], ("a", "b")))
    network = shrunk(
        name, [replace(empty, truth=Detections([[0, 0, 30, 30]], [0], ("a", "b"))), empty]
    ).network
    torch.manual_seed(0)
    raw = network(torch.randint(0, 256, (2, *SIZE[::-1], 3), dtype=torch.uint8))
    biases = [predictor.bias for predictor in network.predictors()]
    loss = sum(network.loss(raw, targets([], [], [])).values())
    down = torch.autograd.grad(loss, biases, retain_graph=True)
    scores = torch.autograd.grad(network.decode(raw)[1].square().sum(), biases)
    assert loss.isfinite() and sum((a * b).sum() for a, b in zip(down, scores, strict=True)) > 0


def test_a_grey_network_is_stored_and_rebuilt_and_sees_no_colour(name, tmp_path):
    model = shrunk(name, grey=True)
    save_network(model.network, model.blueprint, tmp_path / "权重.safetensors")
    torch.manual_seed(1)
    loaded, _ = load_network(tmp_path / "权重.safetensors")
    colour = np.random.default_rng(0).integers(0, 256, (*SIZE[::-1], 3), np.uint8)
    ours, again = (candidates(network.eval(), colour) for network in (model.network, loaded))
    assert np.array_equal(ours.boxes, again.boxes) and np.array_equal(ours.scores, again.scores)

    pixels = torch.tensor(colour[None]).float().requires_grad_()
    (pull,) = torch.autograd.grad(loaded.decode(loaded(pixels))[0].square().sum(), pixels)
    red, green, _ = (pull / pull.abs().max()).unbind(3)
    assert torch.allclose(red / 0.299, green / 0.587, atol=1e-4)


def test_the_catalogue_counts_the_parameters_rightly(name):
    assert onelook.describe(name)["parameters"] == CATALOGUE[name].parameters
