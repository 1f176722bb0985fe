"""The processes of one run under torchrun. Without it, a team of one."""

import gc
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
import torch.distributed.nn  # imported once a group is made, it would hold that group for good
from torch import distributed, nn

_PATIENCE = timedelta(hours=2)  # the others wait while the first validates and exports


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """The first process alone validates, writes and speaks."""
        return self.rank == 0

    def agree(self, values: Sequence[float]) -> list[float]:
        """The leader's values. They travel between hosts, so no GPU waits for them."""
        if self.size == 1:
            return list(values)
        distributed.broadcast(tensor := torch.tensor(values, dtype=torch.float64), 0)
        return tensor.tolist()

    def share(self, data: bytes) -> bytes:
        """The leader's bytes, for the others may be on computers without its files."""
        if self.size == 1:
            return data
        length = int(self.agree([len(data)])[0])
        buffer = bytearray(data if self.leads else length)
        if length:
            distributed.broadcast(torch.frombuffer(buffer, dtype=torch.uint8), 0)
        return bytes(buffer)

    def spread(self, network: nn.Module) -> nn.Module:
        """The network, with its gradients averaged over the team."""
        if self.size == 1:
            return network
        return nn.parallel.DistributedDataParallel(network)


@contextmanager
def joined() -> Iterator[Team]:
    if int(os.environ.get("WORLD_SIZE", 1)) < 2:
        yield Team()
        return
    backend = (
        "cpu:gloo,cuda:nccl"
        if torch.cuda.is_available() and distributed.is_nccl_available()
        else "gloo"
    )
    distributed.init_process_group(backend, timeout=_PATIENCE)
    try:
        yield Team(distributed.get_rank(), distributed.get_world_size())
    finally:
        # A group that is still held keeps its threads, and they can abort Python as it exits.
        gc.collect()
        distributed.destroy_process_group()
