import copy

import pytest
import safetensors.torch
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from onelook import OnelookError
from onelook.models.backbone import Backbone
from onelook.models.base import Blueprint
from onelook.models.depthwise import FixedDepthwise, speed_up_depthwise
from onelook.models.families import family_of
from onelook.models.recipe import Recipe
from onelook.models.weights import load_network, save_network
from onelook.training.average import Average
from onelook.training.muon import Muon, orthogonalise

from .making import assembled, targets


def with_weights(name, folder):
    """A timm network whose batch norms do something, and a file of its weights."""
    torch.manual_seed(0)
    network = timm.create_model(name).eval()
    for norm in (m for m in network.modules() if isinstance(m, nn.BatchNorm2d)):
        for values in (norm.weight.data, norm.running_var):
            values.uniform_(0.6, 1.4)
        for values in (norm.bias.data, norm.running_mean):
            values.normal_(0, 0.2)
    safetensors.torch.save_file(network.state_dict(), folder / "w.safetensors")
    return network, folder / "w.safetensors"


def test_a_tiny_object_is_learnt_and_a_crowd_is_not_background():
    network = assembled("onelook-n").network
    raw = network(torch.zeros(2, 64, 64, 3, dtype=torch.uint8))
    assert network.loss(raw, targets([[15, 15, 18, 18]], [0], [1]))["box"] > 0
    half_crowded = network.loss(raw, targets([], [], [], [[0, 0, 0, 64, 64]]))["class"]
    assert half_crowded.item() == pytest.approx(
        network.loss(raw, targets([], [], []))["class"].item() / 2
    )


@pytest.mark.parametrize(
    "name",
    [
        "mobilenetv4_conv_small",
        "resnet18",
        "mobilenetv2_100",
        "test_efficientnet",
        "resnetv2_18",
        "convnext_atto",
    ],
)
def test_a_folded_backbone_gives_timm_s_features(name, tmp_path):
    original, file = with_weights(name, tmp_path)
    backbone = Backbone(Blueprint("x", (), name, True), file, (8, 16, 32), frozen_to=8).eval()
    reference = timm.create_model(
        name, features_only=True, pretrained=True, pretrained_cfg_overlay={"file": str(file)}
    )
    pixels = torch.randint(0, 256, (1, 64, 96, 3), dtype=torch.uint8)
    mean, std = (torch.tensor(original.pretrained_cfg[k]).view(3, 1, 1) for k in ("mean", "std"))
    expected = reference.eval()((pixels.permute(0, 3, 1, 2) / 255 - mean) / std)[-3:]
    maps = backbone(pixels)
    for ours, theirs in zip(maps, expected, strict=True):
        assert (ours - theirs).abs().max() <= 1e-3 * theirs.abs().max()
    assert [x.requires_grad for x in maps] == [False, True, True]


@pytest.mark.parametrize("name", ["onelook-n", "ssd300-mobilenetv2"])
def test_a_folded_network_is_stored_and_rebuilt(name, tmp_path):
    _, file = with_weights(backbone := assembled(name).blueprint.backbone, tmp_path)
    model = assembled(name, weights=None, backbone=backbone, backbone_weights=str(file), size=64)
    save_network(model.network, model.blueprint, tmp_path / "run.safetensors")
    loaded, stored = load_network(tmp_path / "run.safetensors")
    pixels = torch.randint(0, 256, (1, 64, 64, 3), dtype=torch.uint8)
    assert stored == model.blueprint and stored.pretrained
    assert torch.equal(loaded(pixels)[1], model.network.eval()(pixels)[1])


def test_weights_with_a_head_for_each_map_open_and_train_on_as_they_are(blocks, tmp_path):
    """`onelook-n` is stored so by every run whose description has no design."""
    blueprint = Blueprint("onelook-n", tuple(map(str, range(80))), "mobilenetv4_conv_small", False)
    network = family_of(blueprint).build(blueprint, None).eval()
    assert sum(p.numel() for p in network.parameters()) == 1_690_056
    save_network(network, blueprint, file := tmp_path / "weights.safetensors")
    pixels = torch.randint(0, 256, (1, 64, 64, 3), dtype=torch.uint8)
    assert torch.equal(load_network(file)[0](pixels).classes, network(pixels).classes)
    tuned = assembled(str(file), weights=None)
    for ours, theirs in zip(tuned.network.head, network.head, strict=True):
        assert torch.equal(ours[0][0].weight, theirs[0][0].weight)


def test_the_average_moves_a_shared_kernel_once():
    network = assembled("onelook-n").network
    average, kernel = Average(network, span=1), network.head[2][0][0].weight
    assert kernel is network.head[0][0][0].weight
    kernel.data += 1
    average.update(0.25)
    assert torch.allclose(average.network.head[1][0][0].weight, kernel - 0.75, atol=1e-6)


def test_a_slowly_learning_kernel_takes_four_steps_as_one():
    torch.manual_seed(0)
    start, gradient, moves = torch.randn(8, 4, 3, 3), torch.randn(8, 4, 3, 3), {}
    for gentle in (0.03, 0.3):
        kernel = nn.Parameter(start.clone())
        muon, kernel.grad, seen = Muon([kernel], Recipe(decay=0), gentle), gradient, set()
        for number in range(8):
            with torch.no_grad():
                muon.step(1e-3, torch.ones(()), torch.float32, number)
            seen.add(kernel.detach().numpy().tobytes())
        moves[len(seen)] = (kernel.detach() - start) / gentle
    assert torch.allclose(moves[2], moves[8], atol=1e-3) and moves[8].abs().max() > 0.05


def test_a_random_backbone_is_not_frozen():
    assert all(parameter.requires_grad for parameter in assembled("onelook-n").network.parameters())


def test_the_weights_of_another_network_are_refused(tmp_path):
    _, file = with_weights("test_resnet", tmp_path)
    with pytest.raises(OnelookError, match="does not hold the weights of test_efficientnet"):
        Backbone(Blueprint("x", (), "test_efficientnet", True), file, (8, 16, 32), 8)


def test_a_transformer_backbone_is_refused():
    with pytest.raises(OnelookError, match="convolutional"):
        Backbone(Blueprint("x", (), "test_vit", False), None, (8, 16, 32), 8)


@given(st.sampled_from([(5, 1), (5, 2), (3, 2), (7, 1)]), st.integers(5, 12), st.integers(5, 12))
def test_the_quick_depthwise_gradient_is_autograd_s(kernel, height, width):
    side, stride = kernel
    plain = nn.Conv2d(4, 4, side, stride, side // 2, groups=4)
    quick = copy.deepcopy(plain)
    speed_up_depthwise(quick)
    assert isinstance(quick, FixedDepthwise)
    x = torch.randn(2, 4, height, width, requires_grad=True)
    ours, theirs = (torch.autograd.grad(conv(x).square().sum(), x)[0] for conv in (quick, plain))
    assert torch.allclose(ours, theirs, atol=1e-4)


def test_orthogonalising_keeps_the_directions_and_evens_the_sizes():
    torch.manual_seed(0)
    matrices = torch.randn(2, 16, 48) * torch.logspace(0, 1, 16)[:, None]
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    sizes = left.mT @ orthogonalise(matrices, torch.float32) @ right.mT
    assert torch.allclose(sizes, torch.eye(16), atol=0.35)
    tall = orthogonalise(matrices.mT, torch.float32)
    assert torch.allclose(left.mT @ tall.mT @ right.mT, sizes, atol=1e-3)
