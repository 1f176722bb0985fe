"""Published weights, downloaded once and verified."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from onelook.core.errors import ModelError
from onelook.core.files import cache_folder
from onelook.media.sources import public

LICENCE = "public domain"  # Darknet's, and Yolo-Fastest's
_WAIT = 20  # seconds of silence from a server
_FASTEST = (
    "https://raw.githubusercontent.com/dog-qiuqiu/Yolo-Fastest/"
    "96a2900d163196c396e73f3fdab04ca4dd9a2f70/ModelZoo/yolo-fastest-1.1_coco"
)
_PJREDDIE = "https://pjreddie.com/media/files"
_ALEXEYAB = "https://github.com/AlexeyAB/darknet/releases/download/darknet_yolo_v4_pre"

# In the order of the networks' outputs.
COCO = tuple(
    name.replace("_", " ")
    for name in """
    person bicycle car motorcycle airplane bus train truck boat traffic_light fire_hydrant
    stop_sign parking_meter bench bird cat dog horse sheep cow elephant bear zebra giraffe backpack
    umbrella handbag tie suitcase frisbee skis snowboard sports_ball kite baseball_bat
    baseball_glove skateboard surfboard tennis_racket bottle wine_glass cup fork knife spoon bowl
    banana apple sandwich orange broccoli carrot hot_dog pizza donut cake chair couch potted_plant
    bed dining_table toilet tv laptop mouse remote keyboard cell_phone microwave oven toaster sink
    refrigerator book clock vase scissors teddy_bear hair_drier toothbrush
    """.split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Published:
    """The COCO weights of a built-in network."""

    name: str
    folder: str  # its address
    sha256: str

    @property
    def file(self) -> str:
        return f"{self.name}.weights"

    def fetch(self) -> Path:
        import pooch

        url = f"{os.environ.get('ONELOOK_MIRROR', self.folder).rstrip('/')}/{self.file}"
        folder = cache_folder("downloads")
        if not (folder / self.file).exists():
            logging.getLogger("onelook").info("Downloading %s, once.", public(url))
        pooch.get_logger().setLevel(logging.WARNING)
        # pjreddie.com is reported to refuse requests that come without a referer.
        download = pooch.HTTPDownloader(timeout=_WAIT, headers={"Referer": urlsplit(url).hostname})
        try:
            return Path(pooch.retrieve(url, self.sha256, self.file, folder, downloader=download))
        except OSError as error:  # the HTTP client's errors are of this kind
            cause = f"could not be downloaded ({type(error).__name__})"
        except ValueError:
            cause = "is not the published file: its SHA-256 differs, so it was thrown away"
        raise ModelError(
            f"{public(url)} {cause}.\nFetch it on another computer and give it as --weights, or "
            "set ONELOOK_MIRROR to an address that has it.\nTo train without it, give --backbone "
            "mobilenetv4_conv_small for ImageNet weights, or --weights none for random ones."
        )


PUBLISHED = {
    name: Published(name, folder, sha256)
    for name, folder, sha256 in (
        ("yolov3", _PJREDDIE, "523e4e69e1d015393a1b0a441cef1d9c7659e3eb2d7e15f793f060a21b32f297"),
        (
            "yolov3-tiny",
            _PJREDDIE,
            "dccea06f59b781ec1234ddf8d1e94b9519a97f4245748a7d4db75d5b7080a42c",
        ),
        (
            "yolov4-tiny",
            _ALEXEYAB,
            "cf9fbfd0f6d4869b35762f56100f50ed05268084078805f0e7989efe5bb8ca87",
        ),
        (
            "yolo-fastest-1.1",
            _FASTEST,
            "1c445c42bbd6df63edea2cc69f99667b5650d663ca11e34b116240740cd42890",
        ),
        (
            "yolo-fastest-1.1-xl",
            _FASTEST,
            "fac5fb41786c1f38f04972a658443b189f48720d7d117f9a044100e98a35b0c5",
        ),
    )
}
