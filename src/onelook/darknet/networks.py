"""The classic YOLO networks. With their published classes, each takes its published weights."""

from collections.abc import Callable
from functools import partial

from onelook.darknet.cfg import Cfg
from onelook.darknet.sketch import Sketch

_COCO = 80  # classes, at which YOLOv2 was published with other anchors and a narrower tiny head
_V2_ANCHORS = {
    "voc": "1.3221,1.73145,3.19275,4.00944,5.05587,8.09892,9.47112,4.84053,11.2364,10.0071",
    "tiny": "1.08,1.19,3.42,4.41,6.63,11.38,9.42,5.11,16.62,10.52",
    "coco": "0.57273,0.677385,1.87446,2.06253,3.33843,5.47434,7.88282,3.52778,9.77052,9.16828",
    "9000": "0.77871,1.14074,3.00525,4.31277,9.22725,9.61974",
}
_V3_ANCHORS = "10,13,16,30,33,23,30,61,62,45,59,119,116,90,156,198,373,326"
_TINY_ANCHORS = "10,14,23,27,37,58,81,82,135,169,344,319"
_FASTEST_ANCHORS = "12,18,37,49,52,132,115,73,119,199,242,238"
# Filters in the first block, its stride, filters out, filters in the residual blocks, their number.
_FASTEST_STAGES = (
    *((8, 1, 4, 8, 1), (24, 2, 8, 32, 2), (32, 2, 8, 48, 2)),
    *((48, 1, 16, 96, 4), (96, 2, 24, 136, 4), (136, 2, 48, 224, 5)),
)
_V4 = {"iou_loss": "ciou", "iou_normalizer": 0.07, "nms_kind": "greedynms", "beta_nms": 0.6}


def _yolov1(s: Sketch) -> None:
    s.normalised = False
    if s.timm:
        s.features(32)
    else:  # the 20 convolutions that the paper pretrains
        s.run("64k7s2 M 192k3 M 128k1 256k3 256k1 512k3 M" + " 256k1 512k3" * 4)
        s.run("512k1 1024k3 M" + " 512k1 1024k3" * 2)
    s.run("1024k3 1024k3s2 1024k3 1024k3")
    s.add("connected", output=s.scaled(4096), activation="leaky")
    s.add("dropout", probability=0.5)
    s.add("connected", output=7 * 7 * (2 * 5 + s.classes), activation="linear")
    grid = {"classes": s.classes, "coords": 4, "side": 7, "num": 2, "sqrt": 1, "rescore": 1}
    s.add("detection", **grid, softmax=0, coord_scale=5, noobject_scale=0.5)


def _darknet19(s: Sketch, strides: tuple[int, ...]) -> list[int]:
    if s.timm:
        return s.features(*strides)
    s.run("32k3 M 64k3 M 128k3 64k1 128k3 M 256k3 128k1 256k3 M")
    return [s.run("512k3 256k1 " * 2 + "512k3"), s.run("M" + " 1024k3 512k1" * 2 + " 1024k3")]


def _tiny_backbone(s: Sketch, strides: tuple[int, ...]) -> int:
    """Gives the layer of stride 16."""
    if s.timm:
        return s.features(*strides)[0]
    fine = s.run("16k3 M 32k3 M 64k3 M 128k3 M 256k3")
    s.run("M 512k3")
    s.add("maxpool", size=2, stride=1)
    s.run("1024k3")
    return fine


def _region(s: Sketch, anchors: str, rescore: int = 1) -> None:
    boxes = (_V2_ANCHORS[anchors].count(",") + 1) // 2
    loss = {"bias_match": 1, "rescore": rescore, "object_scale": 5, "thresh": 0.6}
    s.head("region", boxes, anchors=_V2_ANCHORS[anchors], num=boxes, coords=4, softmax=1, **loss)


def _yolov2(s: Sketch) -> None:
    fine, _ = _darknet19(s, (16, 32))
    coarse = s.run("1024k3 1024k3")
    s.route(fine)
    s.run("64k1")
    s.route(s.add("reorg", stride=2), coarse)
    s.run("1024k3")
    _region(s, "coco" if s.classes == _COCO else "voc")


def _yolov2_tiny(s: Sketch) -> None:
    _tiny_backbone(s, (32,))
    coco = s.classes == _COCO
    s.run("512k3" if coco else "1024k3")
    _region(s, "coco" if coco else "tiny", rescore=int(not coco))


def _yolo9000(s: Sketch) -> None:
    _darknet19(s, (32,))
    _region(s, "9000")


def _yolo(s: Sketch, anchors: str, first: int, **options: object) -> None:
    total, mask = (anchors.count(",") + 1) // 2, range(first, first + 3)
    s.head("yolo", 3, mask=mask, anchors=anchors, num=total, **{"ignore_thresh": 0.7} | options)


def _darknet53(s: Sketch) -> list[int]:
    if s.timm:
        return s.features(8, 16, 32)
    s.run("32k3")
    stages = []
    for n, blocks in ((64, 1), (128, 2), (256, 8), (512, 8), (1024, 4)):
        s.run(f"{n}k3s2")
        stages.append(max(s.residual(f"{n // 2}k1 {n}k3") for _ in range(blocks)))
    return stages[2:]


def _yolov3(s: Sketch, spp: bool = False) -> None:
    taps = _darknet53(s)
    for level, n in ((2, 512), (1, 256), (0, 128)):
        s.run(f"{n}k1 {2 * n}k3 {n}k1")
        if spp and level == 2:
            s.pyramid(5, 9, 13)
            s.run(f"{n}k1")
        branch = s.run(f"{2 * n}k3 {n}k1")
        s.run(f"{2 * n}k3")
        _yolo(s, _V3_ANCHORS, 3 * level)
        if level:
            s.merge(branch, f"{n // 2}k1", taps[level - 1])


def _tiny_heads(s: Sketch, fine: int, first: int, **options: object) -> None:
    branch = s.run("256k1")
    s.run("512k3")
    _yolo(s, _TINY_ANCHORS, 3, **options)
    s.merge(branch, "128k1", fine)
    s.run("256k3")
    _yolo(s, _TINY_ANCHORS, first, **options)


def _yolov3_tiny(s: Sketch) -> None:
    _tiny_heads(s, _tiny_backbone(s, (16, 32)), 0)


def _yolov4_tiny(s: Sketch) -> None:
    if s.timm:
        fine = s.features(16, 32)[0]
    else:
        s.run("32k3s2 64k3s2")
        for n in (64, 128, 256):  # a CSP block works on half of its channels
            whole = s.run(f"{n}k3")
            s.route(whole, groups=2, group_id=1)
            half = s.run(f"{n // 2}k3")
            s.route(s.run(f"{n // 2}k3"), half)
            fine = s.run(f"{n}k1")
            s.route(whole, fine)
            s.run("M")
        s.run("512k3")
    # The published weights leave the smallest anchor unowned. Fitting anchors mends that.
    _tiny_heads(s, fine, 1, scale_x_y=1.05, **_V4)


def _yolo_fastest(s: Sketch, factor: int, dropout: float) -> None:
    if s.timm:
        fine = s.features(16, 32)[0]
    else:
        s.run(f"{8 * factor}k3s2")
        ends = []
        for entry, step, n, inside, blocks in _FASTEST_STAGES:
            s.run(f"{entry * factor}k1 k3s{step} {n * factor}k1L")
            block = f"{inside * factor}k1 k3 {n * factor}k1L"
            ends.append(max(s.residual(block, dropout) for _ in range(blocks)))
        fine = ends[-2]
    options = {"ignore_thresh": 0.5, "iou_thresh": 0.213, **_V4}
    s.pyramid(3, 5, 9)
    branch = s.run("96k1")
    s.run("k5 96k1L " * 2)
    _yolo(s, _FASTEST_ANCHORS, 3, **options)
    s.merge(branch, "", fine)
    joined = 96 + 24 * factor
    # Only in the published network does the joined map have that many channels by itself.
    s.filters = s.scaled(joined)
    s.run(f"{joined}k1" if s.timm or s.width != 1 else "")
    s.run(f"k5 {joined}k1L " * 2)
    _yolo(s, _FASTEST_ANCHORS, 0, **options)


# How to draw each, and the side of its input.
NETWORKS: dict[str, tuple[Callable[[Sketch], None], int]] = {
    "yolov1": (_yolov1, 448),
    "yolov2": (_yolov2, 416),
    "yolov2-tiny": (_yolov2_tiny, 416),
    "yolo9000": (_yolo9000, 544),
    "yolov3": (_yolov3, 416),
    "yolov3-tiny": (_yolov3_tiny, 416),
    "yolov3-spp": (partial(_yolov3, spp=True), 608),
    "yolov4-tiny": (_yolov4_tiny, 416),
    "yolo-fastest-1.1": (partial(_yolo_fastest, factor=1, dropout=0.15), 320),
    "yolo-fastest-1.1-xl": (partial(_yolo_fastest, factor=2, dropout=0.2), 320),
}


def describe(name: str, classes: int, width: float = 1, timm: bool = False) -> Cfg:
    draw, side = NETWORKS[name]
    sketch = Sketch(classes, width, timm)
    draw(sketch)
    return sketch.cfg(name, (side, side))
