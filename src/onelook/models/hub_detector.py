"""A DETR-family detector from Hugging Face, converted through transformers."""

import logging
import os
from contextlib import suppress
from typing import Any

import huggingface_hub
import torch
import transformers
from torch import Tensor

from onelook.core.errors import ModelError
from onelook.core.spec import ModelSpec, Sizing
from onelook.inference.model_file import ModelFile
from onelook.models.base import Network, as_planes
from onelook.models.export import checked_export
from onelook.models.hub import check_name
from onelook.models.overlap import around

KINDS = ("detr", "rt_detr", "rt_detr_v2", "d_fine")


class HubDetector(Network):
    mean: Tensor
    gain: Tensor

    def __init__(self, model: Any, processor: Any) -> None:
        super().__init__()
        self.model = model
        mean, std = (
            (processor.image_mean, processor.image_std) if processor.do_normalize else ([0], [1])
        )
        scale = processor.rescale_factor if processor.do_rescale else 1
        self.register_buffer("mean", torch.tensor(mean).view(-1, 1, 1) / scale)
        self.register_buffer("gain", scale / torch.tensor(std).view(-1, 1, 1))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self.model(pixel_values=(as_planes(pixels, 3) - self.mean) * self.gain)
        shares = around(*outputs.pred_boxes.split(2, -1)).unbind(-1)
        sides = (pixels.shape[2], pixels.shape[1]) * 2
        return torch.stack([x * n for x, n in zip(shares, sides, strict=True)], -1), outputs.logits

    def decode(self, raw: tuple[Tensor, Tensor]) -> tuple[Tensor, ...]:
        boxes, logits = raw
        if self.model.config.model_type != "detr":
            return boxes, logits.sigmoid()
        scores, labels = logits.softmax(-1)[..., :-1].max(-1)  # the last answer is "nothing"
        return boxes, scores[..., None], labels


def convert(repository: str, revision: str | None) -> ModelFile:
    """`repository` may also be a folder that `save_pretrained` wrote."""
    model, processor = _load(repository, revision)
    config, sides = model.config, dict(processor.size)
    if sides.get("shortest_edge"):
        least = sides["shortest_edge"]
        sizing = Sizing((least, sides.get("longest_edge") or 2 * least), "short")
    else:
        sizing = Sizing((sides["width"], sides["height"]), "stretch", fixed=True)
    is_detr = config.model_type == "detr"
    spec = ModelSpec(
        repository.rstrip("/\\").replace("\\", "/").rpartition("/")[2],
        tuple(config.id2label.get(n, str(n)) for n in range(max(config.id2label) + 1)),
        sizing,
        _licence(repository, revision),
        nms_iou=None,
        threshold=0.7 if is_detr else 0.5,
        bf16_safe=is_detr,  # the others sample features at positions that bf16 would round
    )
    checked = checked_export(HubDetector(model, processor), spec)
    logging.getLogger("onelook").info(f"It differs from transformers' by {checked.gap}.")
    return checked.model


def _load(repository: str, revision: str | None) -> tuple[Any, Any]:
    transformers.logging.set_verbosity_error()
    # Or for a model without safetensors, it would ask a service to convert that one, in public.
    os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
    source: dict[str, Any] = {"revision": revision, "trust_remote_code": False}
    try:
        _check(transformers.PreTrainedConfig.get_config_dict(repository, **source)[0], repository)
        processor = transformers.AutoImageProcessor.from_pretrained(repository, **source)
        model, loading = transformers.AutoModelForObjectDetection.from_pretrained(
            repository,
            use_safetensors=True,  # never a pickle
            dtype=torch.float32,
            attn_implementation="eager",
            output_loading_info=True,
            **source,
        )
    except (OSError, ValueError, RuntimeError, TypeError, AttributeError) as error:
        raise ModelError(
            f"{repository} could not be loaded: {str(error).splitlines()[0][:200]}\n"
            "Check the name and the network, or set HF_ENDPOINT to a mirror of Hugging Face. Or "
            "download its folder elsewhere, and give -m hf:FOLDER. It needs model.safetensors."
        ) from error
    if loading["missing_keys"]:  # transformers would fill them with random numbers
        raise ModelError(f"{repository} lacks weights such as {min(loading['missing_keys'])}.")
    return model.eval(), processor


def _check(config: dict[str, Any], repository: str) -> None:
    """Before transformers acts on it, and fetches whatever it names as a backbone."""
    if (kind := config.get("model_type")) not in KINDS:
        raise ModelError(f"{repository} is a {kind}. onelook converts {', '.join(KINDS)}.")
    if name := (config.get("backbone_config") or config).get("backbone"):
        check_name(name)


def _licence(repository: str, revision: str | None) -> str:
    with suppress(Exception):  # a card is optional, and the hub's client has errors of its own
        card = huggingface_hub.hf_hub_download(repository, "README.md", revision=revision)
        return str(huggingface_hub.ModelCard.load(card).data["license"] or "unknown")
    return "unknown"
