"""A quicker backward pass for depthwise convolutions that are strided or larger than 3×3.

PyTorch's CPU kernels for their gradients take 30 to 80 times as long as the forward pass. Here
the kernel stays as ImageNet left it, and the input's gradient is one more forward convolution.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, x: Tensor, kernel: Tensor, bias: Tensor | None, stride: int
    ) -> Tensor:
        context.kernel, context.stride, context.shape = kernel, stride, x.shape
        return functional.conv2d(x, kernel, bias, stride, kernel.shape[-1] // 2, 1, len(kernel))

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None, None]:
        (gradient,), step = gradients, context.stride
        if step > 1:  # spread the gradient back over the positions that the stride visited
            spread = torch.empty(
                context.shape, dtype=gradient.dtype, memory_format=torch.channels_last
            ).zero_()
            spread[:, :, ::step, ::step] = gradient
            gradient = spread
        kernel = context.kernel.flip(2, 3).to(gradient.dtype)
        back = functional.conv2d(gradient, kernel, None, 1, kernel.shape[-1] // 2, 1, len(kernel))
        return back, None, None, None


class FixedDepthwise(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        if x.requires_grad and x.is_cpu:
            return _Convolve.apply(x, self.weight, self.bias, self.stride[0])
        return super().forward(x)


def speed_up_depthwise(network: nn.Module) -> None:
    """Freeze the slow depthwise convolutions, and give them the quick backward pass."""
    for conv in network.modules():
        if type(conv) is nn.Conv2d and conv.groups == conv.in_channels == conv.out_channels:
            side, step = conv.kernel_size[0], conv.stride[0]
            geometry = (conv.kernel_size, conv.stride, conv.padding, conv.dilation)
            plain = geometry == ((side, side), (step, step), (side // 2, side // 2), (1, 1))
            if plain and side % 2 and (side > 3 or step > 1):
                conv.__class__ = FixedDepthwise
                conv.requires_grad_(False)
