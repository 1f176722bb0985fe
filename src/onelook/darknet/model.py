"""A Darknet model as users name it: a cfg, weights, or a built-in network."""

import logging
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from onelook.core.errors import ModelError
from onelook.core.files import PathLike, sha256
from onelook.core.reading import refuse_pickle
from onelook.core.spec import ModelSpec, Sizing
from onelook.darknet import partners, published
from onelook.darknet.cfg import Cfg, read_cfg
from onelook.darknet.heads import nms_of
from onelook.darknet.layout import Layer, coarsest_stride
from onelook.darknet.networks import NETWORKS, describe
from onelook.darknet.published import COCO, PUBLISHED, Published
from onelook.darknet.tree import Tree, read_tree
from onelook.darknet.weights import classes_held

log = logging.getLogger("onelook")
_GREY = 128  # Darknet pads with 0.5


@dataclass(frozen=True)
class DarknetModel:
    name: str
    cfg: Cfg
    cfg_file: Path | None
    weights: Path | Published | None
    built_in: bool = False
    own_tree: Tree | None = None  # an earlier run's, whose cfg names no file

    @cached_property
    def sha256(self) -> str:
        """Of the weights."""
        if not isinstance(self.weights, Path):
            return self.weights.sha256 if self.weights else ""
        return sha256(self.weights)

    @property
    def is_published(self) -> bool:
        return any(self.sha256 == known.sha256 for known in PUBLISHED.values())

    @property
    def licence(self) -> str:
        return published.LICENCE if self.is_published else "unknown"

    def weights_file(self) -> Path:
        if self.weights is None:
            raise ModelError(
                f"{self.cfg_file} has no weights beside it. Name them with --weights."
                if self.cfg_file
                else f"{self.name} has no published weights that onelook knows of. Give it a "
                f"Darknet file as --weights, or train it: onelook train DATA -m {self.name}"
            )
        return self.weights if isinstance(self.weights, Path) else self.weights.fetch()

    @cached_property
    def tree(self) -> Tree | None:
        head = self.cfg.head
        if head.kind != "region" or not head.text("tree") or not self.cfg_file:
            return self.own_tree
        if not (path := partners.named_in(self.cfg, self.cfg_file, "tree")):
            raise head.error(
                f"{head.text('tree')} was not found. Put it beside the cfg, as a .tree file.",
                "tree",
            )
        tree = read_tree(path)
        if len(tree.names) != self.cfg.classes:
            raise head.error(f"{path} has {len(tree.names)} classes, unlike the cfg.", "classes")
        return tree

    def names(self, given: PathLike | None) -> tuple[str, ...] | None:
        """The class names, if they are known."""
        classes = self.cfg.classes
        if given is not None:
            return partners.read_names(Path(given).expanduser(), classes)
        files = [file for file in (self.cfg_file, self.weights) if isinstance(file, Path)]
        if near := next(filter(None, (partners.names_near(f, classes) for f in files)), None):
            return near
        if self.is_published and classes == len(COCO):
            return COCO
        return self.tree.names if self.tree else None


def is_darknet(model: str) -> bool:
    path = Path(model)
    return model in NETWORKS or partners.is_cfg(path) or partners.is_weights(path)


def find_model(model: str, weights: PathLike | None = None) -> DarknetModel:
    """Nothing is downloaded, and the weights are not yet checked against the cfg."""
    given = None if weights is None else existing(weights)
    if model in NETWORKS:
        return _built_in(model, given)
    path = existing(model)
    if partners.is_cfg(path):
        return DarknetModel(path.stem, read_cfg(path), path, given or partners.weights_of(path))
    if given:
        raise ModelError("-m and --weights are both weights. Give -m the .cfg.")
    if cfg := partners.cfg_of(path):
        return DarknetModel(cfg.stem, read_cfg(cfg), cfg, path)
    if path.stem in PUBLISHED and (known := _built_in(path.stem, path)).is_published:
        return known
    raise ModelError(
        f"{path} does not say what its network is, and no .cfg of its name lies beside it. "
        f"Give -m the .cfg or a name from `onelook models`, and --weights {path}"
    )


def find_to_run(model: str, weights: PathLike | None = None) -> DarknetModel:
    """The same, but other weights for a built-in network bring their own cfg, for its anchors."""
    found = find_model(model, weights)
    if found.built_in and isinstance(found.weights, Path) and not found.is_published:
        if cfg := partners.cfg_of(found.weights):
            return find_model(str(cfg), found.weights)
        log.warning(f"This takes {model}'s published anchors. If yours differ, give -m your cfg.")
    return found


def existing(file: PathLike) -> Path:
    path = Path(file).expanduser()
    refuse_pickle(path)
    if not path.is_file():
        raise ModelError(f"{path}: no such file. Check the path.")
    return path


def sizing_of(cfg: Cfg, layers: list[Layer]) -> Sizing:
    stride = coarsest_stride(layers)
    # Dense layers take one size only. So may a network whose own size is no multiple.
    fixed = any(layer.section.kind in ("connected", "local") for layer in layers)
    fixed = fixed or stride > 256 or any(side % stride for side in cfg.size)
    mode = "letterbox" if cfg.net.flag("letter_box") else "stretch"
    # Darknet and OpenCV resize in one step, and the same weights should see the same pixels.
    return Sizing(cfg.size, mode, 1 if fixed else stride, _GREY, fixed, antialias=False)


def spec_of(model: DarknetModel, layers: list[Layer]) -> ModelSpec:
    """With numbers for names, which are no part of the conversion."""
    iou, distance = nms_of(model.cfg)
    return ModelSpec(
        model.name,
        tuple(map(str, range(model.cfg.classes))),
        sizing_of(model.cfg, layers),
        model.licence,
        model.cfg.channels,
        iou,
        0.2 if model.cfg.head.kind == "detection" else 0.25,
        nms_distance=distance,
        parents=model.tree.parents if model.tree else None,
    )


def _built_in(name: str, weights: Path | None) -> DarknetModel:
    classes = weights and classes_held(weights, partial(describe, name), [len(COCO)])
    cfg = describe(name, classes or len(COCO))
    return DarknetModel(name, cfg, None, weights or PUBLISHED.get(name), built_in=True)
