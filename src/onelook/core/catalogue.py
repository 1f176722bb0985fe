"""Every model that can be trained, by name. Listing them needs no torch."""

from dataclasses import dataclass

from onelook.core.errors import unknown


@dataclass(frozen=True)
class Entry:
    module: str  # in `onelook.models`, whose `family(name)` gives it
    about: str
    source: str
    licence: str  # of the weights that training starts from; MIT, onelook's own, if random
    classes: int  # as published
    parameters: int  # for those classes. A test counts them


_TOOD = "onelook's own, after Feng et al., TOOD, 2021"
_V1 = "Redmon et al., You Only Look Once, 2016"
_V2 = "Redmon and Farhadi, YOLO9000, 2017"
_V3 = "Redmon and Farhadi, YOLOv3, 2018"
_V4 = "Wang, Bochkovskiy and Liao, Scaled-YOLOv4, 2021"
_FASTEST = "dog-qiuqiu, Yolo-Fastest, 2021"
_SSD = "Liu et al., SSD, 2016"
_YOLO, _FREE, _APACHE = "darknet.family", "public domain", "Apache-2.0"

# fmt: off
CATALOGUE = {
    "onelook-n": Entry("anchor_free", "The default, for CPUs", _TOOD, _APACHE, 80, 1_349_192),
    "onelook-s": Entry("anchor_free", "Larger, for GPUs", _TOOD, _APACHE, 80, 12_667_816),
    "yolov1": Entry(_YOLO, "A 7x7 grid from dense layers", _V1, "MIT", 20, 271_703_550),
    "yolov2": Entry(_YOLO, "Darknet-19 and a passthrough", _V2, "MIT", 20, 50_655_389),
    "yolov2-tiny": Entry(_YOLO, "Nine convolutions", _V2, "MIT", 20, 15_861_773),
    "yolo9000": Entry(_YOLO, "A tree of classes", _V2, "MIT", 9418, 48_793_101),
    "yolov3": Entry(_YOLO, "Darknet-53 at three scales", _V3, _FREE, 80, 61_949_149),
    "yolov3-tiny": Entry(_YOLO, "Two scales", _V3, _FREE, 80, 8_852_366),
    "yolov3-spp": Entry(_YOLO, "YOLOv3 with pyramid pooling", _V3, _FREE, 80, 62_998_749),
    "yolov4-tiny": Entry(_YOLO, "CSP blocks at two scales", _V4, _FREE, 80, 6_056_606),
    "yolo-fastest-1.1": Entry(_YOLO, "Depthwise, for video", _FASTEST, _FREE, 80, 332_798),
    "yolo-fastest-1.1-xl": Entry(_YOLO, "Twice as wide", _FASTEST, _FREE, 80, 898_686),
    "ssd300-vgg16": Entry("ssd.family", "The paper's SSD", _SSD, "BSD-3-Clause", 20, 26_285_486),
    "ssd300-mobilenetv2": Entry("ssd.family", "A light SSD", _SSD, _APACHE, 20, 6_204_004),
    "ssd300-resnet50": Entry("ssd.family", "SSD on a ResNet", _SSD, _APACHE, 20, 14_344_878),
    "single-box": Entry(
        "single_box", "One object's corners", "A tutorial's network", "MIT", 1, 34_866_340
    ),
}
# fmt: on


def entry(name: str) -> Entry:
    if name not in CATALOGUE:
        raise unknown("model", name, CATALOGUE)
    return CATALOGUE[name]
