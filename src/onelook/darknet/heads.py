"""The settings of a cfg's detecting layers, and changing them for other classes and anchors."""

from collections.abc import Sequence

import numpy as np

from onelook.darknet.cfg import Cfg, Section, class_count

_MOST_ANCHORS = 100


def owned(head: Section) -> list[int]:
    """Which of the anchors this head predicts; for YOLOv1, its boxes a cell."""
    total = head.integer("num", 1, 1, _MOST_ANCHORS)
    mask = [int(n) for n in head.numbers("mask")] if head.kind == "yolo" else []
    if not all(0 <= n < total for n in mask) or len(mask) > _MOST_ANCHORS:
        raise head.error(f"mask must name anchors from 0 to {total - 1}, as num={total}.", "mask")
    return mask or list(range(total))


def anchors_of(head: Section) -> np.ndarray:
    """(num, 2) widths and heights: input pixels for `[yolo]`, grid cells for `[region]`."""
    total, values = head.integer("num", 1, 1, _MOST_ANCHORS), head.numbers("anchors")
    if len(values) < 2 * total or min(values) <= 0:
        raise head.error(f"num={total} needs {total} pairs of anchors above zero.", "anchors")
    return np.reshape(values[: 2 * total], (-1, 2))


def grid_side(head: Section) -> int:
    return head.integer("side", 7, 1, 128)


def head_width(head: Section) -> int:
    """How many values the layer before it must give: for each cell, or for YOLOv1 in all."""
    boxes, classes = len(owned(head)), class_count(head)
    if head.kind == "detection":
        return grid_side(head) ** 2 * (5 * boxes + classes)
    return boxes * (5 + classes)


def nms_of(cfg: Cfg) -> tuple[float, float | None]:
    """The IoU of NMS, and the exponent of its distance term if it has one."""
    head, kind = cfg.head, cfg.head.text("nms_kind", "default")
    exponents = {"default": None, "greedynms": 0.6, "diounms": head.number("beta_nms", 0.6)}
    if kind not in exponents:
        raise head.error(f"nms_kind={kind} is not one of {', '.join(exponents)}.", "nms_kind")
    return 0.4 if head.kind == "detection" else 0.45, exponents[kind]


def check_heads(cfg: Cfg) -> None:
    for index, head in cfg.heads.items():
        if (head.kind, class_count(head)) != (cfg.head.kind, cfg.classes):
            raise head.error(
                f"this [{head.kind}] has {class_count(head)} classes, but the last "
                f"[{cfg.head.kind}] has {cfg.classes}. Make them alike.",
                "classes",
            )
        if head.kind != "detection":
            anchors_of(head)
        before = cfg.layers[index - 1]
        if head.flag("new_coords") and before.text("activation", "logistic") != "logistic":
            raise head.error("new_coords=1 needs activation=logistic before it.", "new_coords")
        nms_of(cfg)


def predictor_of(cfg: Cfg, head: int) -> int:
    """The index of the layer whose size depends on the classes."""
    if not head or cfg.layers[head - 1].kind not in ("convolutional", "connected"):
        raise cfg.layers[head].error(
            "to be trained, this layer must follow a [convolutional] or [connected] one."
        )
    return head - 1


def with_heads(cfg: Cfg, heads: dict[int, Section]) -> Cfg:
    """With these heads, and the layers before them resized to suit."""
    changed = dict(heads)
    for index, head in heads.items():
        before = cfg.layers[predictor_of(cfg, index)]
        key = "output" if before.kind == "connected" else "filters"
        changed[index - 1] = before.but(**{key: head_width(head)})
    return cfg.with_layers(changed)


def with_options(cfg: Cfg, **options: object) -> Cfg:
    """With these options in every head."""
    return with_heads(cfg, {index: head.but(**options) for index, head in cfg.heads.items()})


def with_anchors(cfg: Cfg, anchors: np.ndarray, finest_first: Sequence[int]) -> Cfg:
    """Share anchors (K, 2) out among the heads, so that each has one owner.

    `finest_first` orders the heads' indices by their grids: the finest takes the smallest.
    """
    ordered = anchors[np.argsort(anchors.prod(1), kind="stable")].ravel().tolist()
    counts = [len(owned(cfg.layers[index])) for index in finest_first]
    every = np.arange(len(anchors))
    masks = np.array_split(
        every, np.cumsum(counts)[:-1] if sum(counts) == len(every) else len(counts)
    )
    heads = {}
    for index, mask in zip(finest_first, masks, strict=True):
        masked = mask.tolist() if cfg.head.kind == "yolo" else None
        heads[index] = cfg.layers[index].but(mask=masked, anchors=ordered, num=len(anchors))
    return with_heads(cfg, heads)
