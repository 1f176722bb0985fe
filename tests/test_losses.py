"""Each family's assignment and loss, against the published rule worked out in plain loops."""

import itertools
import math

import numpy as np
import pytest
import torch
import torchvision.ops
from hypothesis import given
from hypothesis import strategies as st

from onelook.core.boxes import iou
from onelook.darknet.cfg import parse_cfg
from onelook.media.pictures import Picture
from onelook.models import overlap
from onelook.models.darknet.network import Darknet
from onelook.models.recipe import Augmentation
from onelook.models.ssd import augment
from onelook.models.ssd.network import Raw

from .making import assembled, one_class, targets

SEEDS = st.integers(0, 10**6)
ANCHORS = np.array([[10, 14], [30, 20], [24, 50]])


def head(text, values):
    """On a 64×64 input. A convolution gives it 4×4 cells of 16 px."""
    feed = (
        "[connected]\noutput=" if "[detection]" in text else "[convolutional]\nstride=16\nfilters="
    )
    return Darknet(parse_cfg(f"[net]\nwidth=64\nheight=64\n{feed}{values}\n{text}", "x")).heads()[0]


def objects(rng, side=4):
    """Three boxes in different cells, and their labels."""
    cells = np.column_stack(np.divmod(rng.permutation(side**2)[:3], side))
    centres, sizes = (
        (cells + rng.uniform(0.05, 0.95, (3, 2))) * 64 / side,
        rng.uniform(8, 50, (3, 2)),
    )
    return centres, sizes, rng.integers(2, size=3)


def corners(centre, size):
    return np.hstack([centre - size / 2, centre + size / 2]).reshape(-1, 4)


def best_anchor(size):
    return iou(corners(0 * size, size), corners(0 * ANCHORS, ANCHORS)).argmax()


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def gradient(layer, values, centres, sizes, labels, **more):
    x = torch.tensor(values, dtype=torch.float32, requires_grad=True)
    wanted = targets(corners(centres, sizes), labels, [0] * 3)._replace(**more)
    sum(layer.loss(layer(x.reshape(1, -1, *x.shape[2:])), wanted).values()).backward()
    return x.grad.numpy()


@given(SEEDS)
def test_yolov3_s_gradient_is_darknet_s_delta(seed):
    rng = np.random.default_rng(seed)
    (centres, sizes, labels), t = objects(rng), rng.normal(size=(2, 7, 4, 4))
    layer = head(
        "[yolo]\nclasses=2\nnum=3\nmask=1,2\nanchors=10,14,30,20,24,50\nignore_thresh=.3", 14
    )
    delta = np.zeros_like(t)
    for a, y, x in itertools.product(range(2), range(4), range(4)):
        own = t[a, :, y, x]
        box = corners((sigmoid(own[:2]) + np.array([x, y])) * 16, ANCHORS[a + 1] * np.exp(own[2:4]))
        spared = iou(box, corners(centres, sizes)).max() > 0.3 and sigmoid(own[5:]).max() > 0.25
        delta[a, 4, y, x] = 0 if spared else sigmoid(own[4])
    for centre, size, label in zip(centres, sizes, labels, strict=True):
        if a := best_anchor(size):  # anchor 0 is another head's
            (x, y), weight = (centre // 16).astype(int), 0.75 * (2 - size.prod() / 64**2)
            own, out = t[a - 1, :, y, x], delta[a - 1, :, y, x]
            out[:2] = weight * (sigmoid(own[:2]) - centre / 16 % 1)
            out[2:4] = weight * (own[2:4] - np.log(size / ANCHORS[a]))
            out[4:] = sigmoid(own[4:]) - (1, label == 0, label == 1)
    assert gradient(layer, t, centres, sizes, labels) == pytest.approx(delta, abs=1e-4)


@given(SEEDS, st.sampled_from([0, 12_800]))
def test_yolov2_s_gradient_is_darknet_s_delta(seed, seen):
    rng = np.random.default_rng(seed)
    (centres, sizes, labels), t = objects(rng), rng.normal(size=(3, 7, 4, 4))
    cells = ",".join(map(str, ANCHORS.ravel() / 16))
    layer = head(
        f"[region]\nclasses=2\nnum=3\nanchors={cells}\nsoftmax=1\nrescore=1\nobject_scale=5\nthresh=.3",
        21,
    )
    s, delta, overlaps = sigmoid(t), np.zeros_like(t), {}
    for a, y, x in itertools.product(range(3), range(4), range(4)):
        box = corners(((x, y) + s[a, :2, y, x]) * 16, ANCHORS[a] * np.exp(t[a, 2:4, y, x]))
        overlaps[a, y, x] = iou(box, corners(centres, sizes))[0]
        delta[a, 4, y, x] = s[a, 4, y, x] * (overlaps[a, y, x].max() <= 0.3)
        delta[a, :4, y, x] = 0.01 * (not seen) * np.r_[s[a, :2, y, x] - 0.5, t[a, 2:4, y, x]]
    for n, (centre, size, label) in enumerate(zip(centres, sizes, labels, strict=True)):
        a, (x, y) = best_anchor(size), (centre // 16).astype(int)
        own, out = t[a, :, y, x], delta[a, :, y, x]
        out[:4] = np.r_[sigmoid(own[:2]) - centre / 16 % 1, own[2:4] - np.log(size / ANCHORS[a])]
        out[4] = 5 * (sigmoid(own[4]) - overlaps[a, y, x][n])
        out[5:] = np.exp(own[5:]) / np.exp(own[5:]).sum() - (label == 0, label == 1)
    delta[:, [0, 1, 4]] *= (s * (1 - s))[:, [0, 1, 4]]
    assert gradient(layer, t, centres, sizes, labels, seen=seen) == pytest.approx(delta, abs=1e-4)


@given(SEEDS)
def test_yolov1_s_gradient_is_darknet_s_delta(seed):
    rng = np.random.default_rng(seed)
    (centres, sizes, labels), t = objects(rng, 2), rng.uniform(-0.2, 1, 48)
    layer = head(
        "[detection]\nclasses=2\nside=2\nnum=2\nsqrt=1\nrescore=1\ncoord_scale=5\nnoobject_scale=.5",
        48,
    )
    delta = np.r_[np.zeros(8), 0.5 * t[8:16], np.zeros(32)]
    for centre, size, label in zip(centres, sizes, labels, strict=True):
        cell = int(centre[1] // 32 * 2 + centre[0] // 32)
        own, wanted = (
            t[16 + 8 * cell :][:8].reshape(2, 4),
            np.r_[centre / 32 % 1, np.sqrt(size / 64)],
        )
        overlaps = iou(
            corners((centre // 32 + own[:, :2]) * 32, own[:, 2:] ** 2 * 64), corners(centre, size)
        )
        n = overlaps.argmax() if overlaps.any() else ((own - wanted) ** 2).sum(1).argmin()
        delta[2 * cell : 2 * cell + 2] = t[2 * cell : 2 * cell + 2] - (label == 0, label == 1)
        delta[8 + 2 * cell + n] = t[8 + 2 * cell + n] - overlaps[n, 0]
        delta[16 + 8 * cell + 4 * n :][:4] = 5 * (own[n] - wanted)
    assert gradient(layer, t, centres, sizes, labels) == pytest.approx(delta, abs=1e-4)


def test_a_box_labelled_twice_learns_both_classes():
    layer = head("[yolo]\nclasses=3\nnum=1\nanchors=20,20\niou_loss=giou", 8)
    x = torch.zeros(1, 8, 4, 4, requires_grad=True)
    layer.loss(layer(x), targets([[0, 0, 20, 20]] * 2, [0, 2], [0, 0]))["class"].backward()
    assert x.grad[0, 5:, 0, 0].tolist() == [-0.5, 0.5, -0.5]


def test_a_picture_without_boxes_teaches_only_its_best_box():
    cfg = parse_cfg(
        "[net]\nwidth=64\nheight=64\n[conv]\nstride=16\nfilters=9\n[region]\nclasses=4\nanchors=1,1",
        "x",
    )
    (layer,) = Darknet(cfg, [-1, -1, 0, 0]).heads()
    x = torch.full((2, 9, 4, 4), -3.0)
    x[1, 4, 2, 1] = -2
    x.requires_grad_()
    sum(
        layer.loss(layer(x), targets([], [], [])._replace(tags=torch.tensor([3]))).values()
    ).backward()
    assert x.grad[1].any(0).nonzero().tolist() == [[2, 1]]
    assert x.grad[1, :, 2, 1].sign().tolist() == [0, 0, 0, 0, -1, -1, 1, 1, -1]


@given(SEEDS)
def test_overlaps_are_torchvision_s(seed):
    a, b = (torch.tensor(corners(*objects(np.random.default_rng([seed, n]))[:2])) for n in (0, 1))
    for ours, theirs in (
        (overlap.giou, torchvision.ops.generalized_box_iou_loss),
        (overlap.diou, torchvision.ops.distance_box_iou_loss),
        (overlap.ciou, torchvision.ops.complete_box_iou_loss),
    ):
        assert torch.allclose(1 - ours(a, b), theirs(a, b), atol=1e-4)


@pytest.fixture(scope="module")
def ssd():
    return assembled("ssd300-vgg16", width=0.05).network


def test_ssd300_has_the_paper_s_priors(ssd):
    expected, sizes = [], (30, 60, 111, 162, 213, 264, 315)
    for k, (side, step) in enumerate(
        zip((38, 19, 10, 5, 3, 1), (8, 16, 32, 64, 100, 300), strict=True)
    ):
        least, between = sizes[k], math.sqrt(sizes[k] * sizes[k + 1])
        ratios = (2, 1 / 2, 3, 1 / 3) if k in (1, 2, 3) else (2, 1 / 2)
        shapes = [
            (least, least),
            (between, between),
            *((least * r**0.5, least / r**0.5) for r in ratios),
        ]
        for y, x, shape in itertools.product(range(side), range(side), shapes):
            expected.append(((x + 0.5) * step, (y + 0.5) * step, *shape))
    assert len(expected) == 8732 and np.allclose(ssd.priors, expected, atol=0.05)
    assert len(assembled("ssd300-resnet50", width=0.05).network.priors) == 8732
    assert len(assembled("ssd300-mobilenetv2", width=0.05).network.priors) == 3000


@pytest.mark.parametrize("seed", range(4))
def test_ssd_s_matching_mining_and_loss_match_plain_loops(ssd, seed):
    rng, priors = np.random.default_rng(seed), ssd.priors.numpy().astype(float)
    truth = corners(rng.uniform(60, 240, (5, 2)), rng.uniform(12, 150, (5, 2)))
    truth[1] = truth[0] + rng.normal(0, 0.5, 4)  # two that want the same prior
    labels, offsets, logits = (
        rng.integers(2, size=5),
        rng.normal(size=(8732, 4)),
        rng.normal(size=(8732, 3)),
    )
    overlaps = iou(truth, corners(priors[:, :2], priors[:, 2:]))
    owner = ssd.match(targets(truth, labels, [0] * 5), 1)[0].numpy()
    # A small box lies inside several priors of one area, so its best prior is known by its IoU.
    left, own = overlaps.copy(), {}
    for _ in truth:
        n, prior = np.unravel_index(left.argmax(), left.shape)
        own[n], left[n], left[:, prior] = left[n, prior], -1, -1
    assert [overlaps[n, owner == n].max() for n in own] == pytest.approx(
        list(own.values()), abs=1e-4
    )
    usual = np.where(overlaps.max(0) >= 0.5, overlaps.argmax(0), -1)
    assert (owner != usual).sum() <= 5 and (owner >= 0)[usual >= 0].all()

    wrong = np.log(np.exp(logits).sum(1))[:, None] - logits
    positives, box, classes = np.flatnonzero(owner >= 0), 0, 0
    for p in positives:
        (x1, y1, x2, y2), (x, y, w, h) = truth[owner[p]], priors[p]
        moved = ((x1 + x2) / 2 - x) / (0.1 * w), ((y1 + y2) / 2 - y) / (0.1 * h)
        error = abs(offsets[p] - (*moved, np.log((x2 - x1) / w) / 0.2, np.log((y2 - y1) / h) / 0.2))
        box += np.where(error < 1, error**2 / 2, error - 0.5).sum()
        classes += wrong[p, labels[owner[p]] + 1]
    classes += np.sort(wrong[owner < 0, 0])[-3 * len(positives) :].sum()
    raw = Raw(*(torch.tensor(values[None]).float() for values in (offsets, logits)))
    ours = {
        name: value.item() for name, value in ssd.loss(raw, targets(truth, labels, [0] * 5)).items()
    }
    assert ours == pytest.approx(
        {"box": box / len(positives), "class": classes / len(positives)}, rel=1e-4
    )


def test_ssd_s_augmentation_zooms_both_ways_and_keeps_boxes_on_their_objects():
    pixels, widths = np.zeros((100, 100, 3), np.uint8), []
    pixels[30:60, 20:50] = 255
    for seed in range(200):
        picture, truth = Picture(pixels, (200, 100)), one_class([[40, 30, 100, 60]])
        rng = np.random.default_rng(seed)
        seen, left = augment.view(picture, truth, (120, 100), 1, Augmentation(colour=0), 0, rng)
        if len(left):
            ys, xs = np.nonzero(seen[..., 0] > 127)
            assert abs(left.boxes[0] - [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1]).max() < 1.5
            widths.append(xs.max() - xs.min())
    assert len(widths) > 140 and min(widths) < 14 and max(widths) > 80
