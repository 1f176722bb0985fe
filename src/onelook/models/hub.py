"""Finding a backbone's ImageNet weights: a local file, the download cache, or Hugging Face."""

import logging
from pathlib import Path

import huggingface_hub
import timm
from huggingface_hub.errors import LocalEntryNotFoundError

from onelook.core.errors import ModelError

_FILE = "model.safetensors"
_WAIT = 15  # seconds, for the hub's first answer


def backbone_weights(backbone: str, given: str | None) -> Path | None:
    """The weights file to start from, or None for random weights."""
    check_name(backbone)
    if given is None:
        return _download(backbone)
    if str(given).lower() == "none":
        return None
    path = Path(given).expanduser()
    if not path.is_file() or path.suffix != ".safetensors":
        raise ModelError(
            f"{path} is not a .safetensors file. Give --backbone-weights the {_FILE} "
            f"of {backbone}; other kinds are not opened, as they can run code."
        )
    return path


def check_name(backbone: str) -> None:
    """With a prefix such as `hf-hub:`, timm would fetch or read whatever the name says."""
    if ":" in backbone or "/" in backbone or not timm.is_model(backbone):
        raise ModelError(f"timm has no model named {backbone!r}. Try resnet18.a1_in1k.")


def licence_of(backbone: str) -> str:
    return (timm.get_pretrained_cfg(backbone) or timm.models.PretrainedCfg()).license or "unknown"


def _download(backbone: str) -> Path:
    try:
        config = timm.get_pretrained_cfg(backbone)
    except RuntimeError as error:
        raise ModelError(f"timm has no weights named {backbone!r}: {error}") from error
    if config is None or not config.hf_hub_id:
        raise ModelError(f"timm has no weights for {backbone}. Give --backbone-weights.")
    repository = config.hf_hub_id
    try:  # the cache first, so that no connection is opened once the file is here
        return Path(huggingface_hub.hf_hub_download(repository, _FILE, local_files_only=True))
    except LocalEntryNotFoundError:
        logging.getLogger("onelook").info("Downloading %s, once.", repository)
    try:
        # One question first: without a network, the download would retry for half a minute.
        huggingface_hub.get_hf_file_metadata(
            huggingface_hub.hf_hub_url(repository, _FILE), timeout=_WAIT
        )
        return Path(huggingface_hub.hf_hub_download(repository, _FILE))
    except Exception as error:  # the hub's HTTP client has its own family of errors
        raise ModelError(
            f"The backbone {repository} could not be downloaded ({type(error).__name__}).\n"
            "Check the network, or set HF_ENDPOINT to a mirror of Hugging Face. Or fetch\n"
            f"https://huggingface.co/{repository}/resolve/main/{_FILE}\n"
            "on another computer, and give the file as --backbone-weights."
        ) from error
