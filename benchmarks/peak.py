"""How near each network runs to this machine's matrix-product peak.

    python benchmarks/peak.py MODEL...

MODEL is a run folder or a Darknet cfg with its weights. The peak is that of a large matrix product
through the same runtime, on all cores.
"""

import argparse
import time
from statistics import median

import measure  # noqa: F401  (turns telemetry off)
import numpy as np
from openvino import Model, opset13

import onelook
from onelook.inference.compare import trial_input
from onelook.inference.runtimes.openvino import CORE

SIDE = 2048


def seconds(work):
    times = []
    while len(times) < 4 or sum(times[1:]) < 1:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times[1:])


def peak(hint):
    """GFLOP/s."""
    matrix = np.random.default_rng(0).random((SIDE, SIDE), np.float32)
    given = opset13.parameter(matrix.shape, np.float32)
    product = Model([opset13.matmul(given, opset13.constant(matrix), False, False)], [given])
    compiled = CORE.compile_model(product, "CPU", {"INFERENCE_PRECISION_HINT": hint})
    return 2e-9 * SIDE**3 / seconds(lambda: compiled(matrix, True, True))


def gigaflops(detector, pixels):
    """Of its convolutions: two for each multiply-add."""
    graph = CORE.read_model(detector.model.graph)
    graph.reshape([1, *pixels.shape])
    return 2e-9 * sum(
        np.prod(node.get_output_shape(0)) * np.prod(node.get_input_shape(1)) / channels
        for node in graph.get_ops()
        if node.get_type_name() in ("Convolution", "GroupConvolution")
        for channels in [node.get_output_shape(0)[1]]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="+")
    given = parser.parse_args()
    peaks = {"float32": peak("f32")}
    if "BF16" in CORE.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        peaks["bf16"] = peak("bf16")
    print("| Network | GFLOP |", *(f"{name}, peak {top:.0f} |" for name, top in peaks.items()))
    for model in given.models:
        cells = []
        for precision, top in peaks.items():
            detector = onelook.Detector.load(model, precision=precision)
            pixels, run = trial_input(detector.model.spec.sizing), detector.runtime.run
            work, taken = gigaflops(detector, pixels), seconds(lambda: run(pixels, False))  # noqa: B023
            cells.append(f"{1e3 * taken:.1f} ms, {work / taken / top:.0%}")
        name = f"{detector.model.spec.architecture} at {pixels.shape[0]}"
        print(f"| {name} | {work:.2f} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
