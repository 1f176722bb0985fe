"""Choosing the device, the precision and the threads."""

import ctypes
import os
import platform
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import torch

from onelook.core.errors import OnelookError
from onelook.core.options import MachineOptions
from onelook.core.parallel import cores


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    precision: str
    threads: int

    @property
    def dtype(self) -> torch.dtype:
        return {"bf16": torch.bfloat16, "fp16": torch.float16}.get(self.precision, torch.float32)

    def place(self, network: torch.nn.Module) -> None:
        network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def autocast(self) -> AbstractContextManager[object]:
        return (
            nullcontext()
            if self.precision == "float32"
            else torch.autocast(self.device.type, self.dtype)
        )


def set_up(options: MachineOptions) -> Hardware:
    device = _device(options.device)
    automatic = "bf16" if _has_bf16(device) else "fp16" if device.type == "cuda" else "float32"
    if device.type == "cuda":
        torch.cuda.set_device(device)
    # torch counts physical cores, but not whether this process may use them.
    threads = options.threads or min(torch.get_num_threads(), cores())
    if not options.threads and (sharing := int(os.environ.get("LOCAL_WORLD_SIZE", 1))) > 1:
        threads = max(1, cores() // sharing)  # torchrun has told torch to use one
    torch.set_num_threads(threads)
    _keep_freed_memory()
    return Hardware(
        device, automatic if options.precision == "auto" else options.precision, threads
    )


def _device(name: str) -> torch.device:
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    present = ["cpu", *(["cuda"] if gpus else []), *gpus, *["mps"] * torch.mps.is_available()]
    if name != "auto" and name not in present:
        raise OnelookError(f"PyTorch sees no device {name!r} here. It has: {', '.join(present)}.")
    if name in ("auto", "cuda") and gpus:  # under torchrun, each process takes its own
        return torch.device(gpus[int(os.environ.get("LOCAL_RANK", 0)) % len(gpus)])
    return torch.device("cpu" if name == "auto" else name)


def _has_bf16(device: torch.device) -> bool:
    """Native support only: emulated bf16 is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    capped = os.environ.get("ONEDNN_MAX_CPU_ISA", "ALL").upper()
    allowed = capped in ("ALL", "DEFAULT") or any(k in capped for k in ("BF16", "FP16", "AMX"))
    return device.type == "cpu" and allowed and torch.cpu._is_avx512_bf16_supported()


def _keep_freed_memory() -> None:
    """Stop glibc returning each step's tensors to the system: the page faults cost a third."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 1 << 30)
        libc.mallopt(mmap_threshold, 1 << 28)
