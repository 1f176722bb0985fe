"""What each layer of a cfg reads, gives and stores. All checks of a cfg's sense are made here."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from onelook.darknet.cfg import HEADS, Cfg, Section
from onelook.darknet.heads import check_heads, head_width

MOST_WEIGHTS = 500_000_000  # an ONNX file holds 2 GB
MOST_VALUES = 1 << 30  # in one layer's output
ANY_BACKBONE = dict.fromkeys((8, 16, 32), 8)  # for laying out grids, whatever the channels
ACTIVATIONS = (
    *("linear", "leaky", "logistic", "relu", "relu6", "swish", "mish"),
    *("tanh", "elu", "selu", "gelu", "hardtan"),
)
# Keys that change what a layer computes or stores, with the value at which they do not.
_NOT_IMPLEMENTED = {
    "convolutional": dict.fromkeys(
        (
            *("antialiasing", "binary", "xnor", "bin_output", "flipped", "coordconv"),
            *("sway", "rotate", "stretch", "stretch_sway"),
        ),
        "0",
    )
    | {"share_index": ""},
    "maxpool": {"antialiasing": "0", "maxpool_depth": "0"},
    "shortcut": {"weights_type": "none", "alpha": "1", "beta": "1"},
    "upsample": {"scale": "1"},
    "reorg": {"reverse": "0", "flatten": "0", "extra": "0"},
    "reorg3d": {"reverse": "0"},
    "softmax": {"groups": "1", "temperature": "1", "tree": "", "spatial": "0"},
    "region": {"coords": "4", "background": "0", "classfix": "0"},
    "detection": {"coords": "4"},
}
_NEVER = {"dontload": "0", "dontloadscales": "0", "numload": "0"}


class Shape(NamedTuple):
    channels: int
    height: int
    width: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}x{self.channels}"


class Window(NamedTuple):
    """How a kernel slides. `padding` is the total of both sides."""

    size: int
    strides: tuple[int, int]  # y, x
    padding: int
    dilation: int = 1

    def over(self, shape: Shape, channels: int) -> Shape:
        reach = self.dilation * (self.size - 1) + 1
        sides = zip(shape[1:], self.strides, strict=True)
        return Shape(channels, *((n + self.padding - reach) // step + 1 for n, step in sides))


_POINT = Window(1, (1, 1), 0)


@dataclass(frozen=True)
class Layer:
    section: Section
    inputs: tuple[int, ...]  # indices of layers; -1 is the picture
    shape: Shape  # of its output, at the cfg's input size
    # The shapes of what it stores, in the order of the file and by torch's names.
    tensors: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    window: Window = _POINT

    @property
    def floats(self) -> int:
        return sum(map(math.prod, self.tensors.values()))

    def words(self, index: int) -> str:
        """Such as `convolutional 3x3/2` or `route 34, 23`, for the layer at `index`."""
        (size, (step, _), *_), kind = self.window, self.section.kind
        sliding = f"{size}x{size}{f'/{step}' * (step > 1)}" if self.tensors or size > 1 else ""
        read = ", ".join(map(str, self.inputs)) if self.inputs != (index - 1,) else ""
        return f"{kind} {sliding * (kind != 'connected')}{read}".strip()


def lay_out(cfg: Cfg, features: Mapping[int, int] | None = None) -> list[Layer]:
    """`features` gives the channels, by stride, of a timm backbone that `[features]` reads."""
    width, height = cfg.size
    shapes, layers, floats = {-1: Shape(cfg.channels, height, width)}, [], 0
    for index, section in enumerate(cfg.layers):
        if section.kind == "features" and features:
            step = section.integer("stride", 32)
            layer = Layer(section, (), Shape(features[step], height // step, width // step))
        else:
            _check_keys(section)
            inputs = _inputs(section, index)
            layer = _KINDS[section.kind](section, inputs, [shapes[i] for i in inputs])
        floats += layer.floats
        if min(layer.shape) < 1:
            raise section.error(f"nothing is left of a {width}x{height} input at layer {index}.")
        if floats > MOST_WEIGHTS or math.prod(layer.shape) > MOST_VALUES:
            raise section.error(
                f"layer {index} is past the limits: {MOST_WEIGHTS:,} weights in all, and "
                f"{MOST_VALUES:,} values in a layer's output."
            )
        shapes[index] = layer.shape
        layers.append(layer)
    check_heads(cfg)
    return layers


def coarsest_stride(layers: list[Layer]) -> int:
    """How many times the network shrinks a picture at most. Its sides should be multiples."""
    strides = {-1: 1.0}
    for index, layer in enumerate(layers):
        step = layer.section.integer("stride", 2) if layer.section.kind in _RESAMPLING else 1
        before = strides[layer.inputs[0]] if layer.inputs else 1
        upsampled = layer.section.kind == "upsample"
        strides[index] = before / step if upsampled else before * step * max(layer.window.strides)
    return round(max(strides.values()))


def backbone_length(layers: list[Layer]) -> int:
    """A cfg does not say where its backbone ends. Take the last layer that shrinks the map, and
    after it the last residual block before the first head, or else one convolution.
    """
    kinds = [layer.section.kind for layer in layers]
    end = next((i for i, kind in enumerate(kinds) if kind in (*HEADS, "upsample")), len(kinds))
    shrinking = (i for i in range(end) if max(layers[i].window.strides) > 1 and kinds[i] != "reorg")
    last = max(shrinking, default=0)
    blocks = [i for i in range(last, end) if kinds[i] == "shortcut"]
    return min(1 + max(blocks, default=last + 1), end - 1)


def _check_keys(section: Section) -> None:
    if section.kind not in _KINDS:
        known = ", ".join(_KINDS)
        raise section.error(f"[{section.kind}] is not a layer that onelook has. It has: {known}.")
    for key, neutral in (_NOT_IMPLEMENTED.get(section.kind, {}) | _NEVER).items():
        value = section.text(key, neutral)
        if value != neutral and not (neutral.isdigit() and section.number(key, 0) == int(neutral)):
            raise section.error(f"{key}={value} changes the results, and is not implemented.", key)
    if section.text("activation", "linear") not in ACTIVATIONS:
        raise section.error(
            f"the activation {section.text('activation')!r} is not one of "
            f"{', '.join(ACTIVATIONS)}.",
            "activation",
        )


def _inputs(section: Section, index: int) -> tuple[int, ...]:
    if section.kind not in ("route", "shortcut", "sam", "scale_channels"):
        return (index - 1,)
    key = "layers" if section.kind == "route" else "from"
    named = tuple(n + index if n < 0 else n for n in map(int, section.numbers(key)))
    if not named or not all(0 <= n < index for n in named):
        raise section.error(f"{key} must name layers before this one, which is {index}.", key)
    return named if section.kind == "route" else (index - 1, *named)


def _strides(section: Section) -> tuple[int, int]:
    both = section.integer("stride", 1, 1, 256)
    return section.integer("stride_y", both, 1, 256), section.integer("stride_x", both, 1, 256)


def _normalising(n: int) -> dict[str, tuple[int, ...]]:
    return {f"norm.{name}": (n,) for name in ("weight", "running_mean", "running_var")}


def _convolutional(section: Section, inputs: tuple[int, ...], given: list[Shape]) -> Layer:
    n, size = section.integer("filters", 1, 1), section.integer("size", 1, 1, 255)
    groups, channels = section.integer("groups", 1, 1), given[0].channels
    if n % groups or channels % groups:
        raise section.error(f"{groups} groups do not divide {channels} and {n} channels.", "groups")
    dilation = section.integer("dilation", 1, 1, 255) if size > 1 else 1
    padding = size // 2 if section.flag("pad") else section.integer("padding", 0, 0, 255)
    window = Window(size, _strides(section), 2 * padding * dilation, dilation)
    normalised = section.flag("batch_normalize") or section.flag("cbn")
    tensors = {
        **({"norm.bias": (n,), **_normalising(n)} if normalised else {"conv.bias": (n,)}),
        "conv.weight": (n, channels // groups, size, size),
    }
    return Layer(section, inputs, window.over(given[0], n), tensors, window)


def _connected(section: Section, inputs: tuple[int, ...], given: list[Shape]) -> Layer:
    n, normalised = section.integer("output", 1, 1, 1 << 24), section.flag("batch_normalize")
    tensors = {
        "norm.bias" if normalised else "linear.bias": (n,),
        "linear.weight": (n, math.prod(given[0])),
        **(_normalising(n) if normalised else {}),
    }
    return Layer(section, inputs, Shape(n, 1, 1), tensors)


def _local(section: Section, inputs: tuple[int, ...], given: list[Shape]) -> Layer:
    n, size = section.integer("filters", 1, 1), section.integer("size", 1, 1, 255)
    if section.flag("pad") and size != 3:  # Darknet pads by one pixel, but sizes as if by half
        raise section.error("a padded [local] layer must have size=3.", "size")
    window = Window(size, _strides(section), 2 * section.flag("pad"))
    shape = window.over(given[0], n)
    kernels = (shape.height * shape.width, n, given[0].channels * size * size)
    return Layer(section, inputs, shape, {"local.bias": shape, "local.weight": kernels}, window)


def _maxpool(section: Section, inputs: tuple[int, ...], given: list[Shape]) -> Layer:
    size = section.integer("size", section.integer("stride", 1), 1, 255)
    window = Window(size, _strides(section), section.integer("padding", size - 1, 0, size))
    return Layer(section, inputs, window.over(given[0], given[0].channels), {}, window)


def _route(section: Section, inputs: tuple[int, ...], given: list[Shape]) -> Layer:
    groups = section.integer("groups", 1, 1)
    section.integer("group_id", 0, 0, groups - 1)
    if any(shape[1:] != given[0][1:] or shape.channels % groups for shape in given):
        raise _mismatch(section, given)
    return Layer(section, inputs, Shape(sum(s.channels for s in given) // groups, *given[0][1:]))


def _shortcut(section: Section, inputs: tuple[int, ...], given: list[Shape]) -> Layer:
    own = given[0]
    for other in given[1:]:  # a larger map is sampled, as in Darknet's ResNets
        step = other.width // own.width
        if other[1:] != (own.height * step, own.width * step):
            raise _mismatch(section, given)
    return Layer(section, inputs, own)


def _product(section: Section, inputs: tuple[int, ...], given: list[Shape]) -> Layer:
    whole = given[-1]
    factor = Shape(1, *whole[1:]) if section.flag("scale_wh") else Shape(whole.channels, 1, 1)
    if given != [whole if section.kind == "sam" else factor, whole]:
        raise _mismatch(section, given)
    return Layer(section, inputs, whole)


def _upsample(section: Section, inputs: tuple[int, ...], given: list[Shape]) -> Layer:
    step, (channels, height, width) = section.integer("stride", 2, 1, 64), given[0]
    return Layer(section, inputs, Shape(channels, height * step, width * step))


def _reorg(section: Section, inputs: tuple[int, ...], given: list[Shape]) -> Layer:
    step, (channels, height, width) = section.integer("stride", 1, 1, 64), given[0]
    if height % step or width % step or (section.kind == "reorg" and channels % step**2):
        raise _mismatch(section, given)
    window = Window(step, (step, step), 0)
    return Layer(section, inputs, window.over(given[0], channels * step**2), {}, window)


def _avgpool(section: Section, inputs: tuple[int, ...], given: list[Shape]) -> Layer:
    return Layer(section, inputs, Shape(given[0].channels, 1, 1))


def _same(section: Section, inputs: tuple[int, ...], given: list[Shape]) -> Layer:
    return Layer(section, inputs, given[0])


def _head(section: Section, inputs: tuple[int, ...], given: list[Shape]) -> Layer:
    flat = section.kind == "detection"
    has, needs = math.prod(given[0]) if flat else given[0].channels, head_width(section)
    if has != needs:
        raise section.error(
            f"[{section.kind}] needs {needs} values for its classes and boxes, but gets {has}. "
            f"Set {'output' if flat else 'filters'}={needs} in the layer before it."
        )
    return Layer(section, inputs, given[0])


def _mismatch(section: Section, given: list[Shape]) -> Exception:
    return section.error(
        f"[{section.kind}] cannot take {' and '.join(map(str, given))}. "
        "Check its layers, and that the input's width and height are multiples of 32."
    )


_RESAMPLING = ("upsample", "features")
_KINDS: dict[str, Callable[[Section, tuple[int, ...], list[Shape]], Layer]] = {
    "convolutional": _convolutional,
    "connected": _connected,
    "local": _local,
    "maxpool": _maxpool,
    "avgpool": _avgpool,
    "route": _route,
    "shortcut": _shortcut,
    "sam": _product,
    "scale_channels": _product,
    "upsample": _upsample,
    "reorg": _reorg,
    "reorg3d": _reorg,
    **dict.fromkeys(("dropout", "softmax", "cost", "empty"), _same),
    **dict.fromkeys(("yolo", "region", "detection"), _head),
}
