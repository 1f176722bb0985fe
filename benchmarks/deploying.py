"""Prediction against its peers and its own limits: the default model, video and HTTP.

    python benchmarks/deploying.py DATA detr|video|memory|serve [--rounds 3]

DATA holds `coco-val`, `videos` and `darknet`. `serve` needs `wrk`.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import cv2
import numpy as np
import peers
from measure import ONELOOK, run, spread
from PIL import Image

import onelook
from onelook.metrics.class_match import match_classes, relabel
from onelook.metrics.scores import score


def fastest(data):
    return data / "darknet/pretrained/yolo-fastest-1.1.cfg"


def detr(given, scratch):
    """Each picture through both in turn, from its file to boxes."""
    import torch
    import transformers

    name, dataset = "facebook/detr-resnet-50", onelook.load_dataset(given.data / "coco-val")
    model = transformers.AutoModelForObjectDetection.from_pretrained(name).eval()
    processor, detector = (
        transformers.AutoImageProcessor.from_pretrained(name),
        onelook.Detector.load(),
    )

    @torch.inference_mode()
    def theirs(file):
        image = Image.open(file).convert("RGB")
        outputs = model(**processor(image, return_tensors="pt"))
        (found,) = processor.post_process_object_detection(outputs, 0.001, [image.size[::-1]])
        boxes, labels, scores = (found[key].numpy() for key in ("boxes", "labels", "scores"))
        return onelook.Detections(boxes, labels, detector.classes, scores)

    sides = {"onelook": lambda file: detector(file, conf=0.001), "transformers": theirs}
    lookup, found, seconds = match_classes(detector.classes, dataset.classes, {}), {}, {}
    for sample in dataset.samples:
        for side, detect in sides.items():
            start = time.perf_counter()
            found.setdefault(side, []).append(relabel(detect(sample.file), lookup, dataset.classes))
            seconds.setdefault(side, []).append(time.perf_counter() - start)
    for side in sides:
        ap, taken = score([s.truth for s in dataset.samples], found[side]).ap, seconds[side]
        print(f"{side}: AP {ap:.4f}, median {np.median(taken):.3f} s, mean {np.mean(taken):.3f} s")


def shape_of(path):
    with av.open(str(path)) as container:
        return sum(1 for _ in container.decode(video=0)), round(
            container.duration / av.time_base, 2
        )


def video(given, scratch):
    """Whole commands, in turn."""
    cfg, loop = fastest(given.data), peers.SCRIPTS / "opencv4_video.py"
    for clip in sorted(given.data.glob(f"videos/{given.clip}*.mp4")):
        times, _ = [], next(onelook.Detector.load(cfg).video(clip))  # converted and compiled once
        for turn in range(given.rounds):
            out = scratch / f"{clip.stem}-{turn}"
            ours = run(*ONELOOK, "predict", clip, "-m", cfg, "--out", out)
            theirs = run(
                sys.executable,
                loop,
                cfg,
                clip,
                out / "cv.mp4",
                PYTHONPATH=peers.opencv4(given.peers),
            )
            times.append((ours.seconds, theirs.seconds))
        print(
            f"{clip.name}: (frames, s) {shape_of(clip)} in, {shape_of(out / clip.name)} out; "
            f"{np.median(times, 0).round(1)} s, ratio {spread([b / a for a, b in times])}",
            flush=True,
        )


def memory(given, scratch):
    """Of a small picture, so that an hour's frames take minutes."""
    with av.open(str(given.data / "videos/one-by-one-person-detection.mp4")) as source:
        frames = [
            f.reformat(192, 108) for f, _ in zip(source.decode(video=0), range(600), strict=False)
        ]
    for minutes in (1, 60):
        with av.open(str(clip := scratch / f"{minutes}.mp4"), "w") as out:
            stream = out.add_stream("libx264", 10, {"preset": "ultrafast"}, width=192, height=108)
            for number, frame in enumerate(frames * minutes):
                frame.pts, frame.time_base = number, 1 / stream.codec_context.framerate
                out.mux(stream.encode(frame))
            out.mux(stream.encode())
        flags = [
            "-m",
            fastest(given.data),
            "--size",
            "160x96",
            "--save",
            "jsonl",
            "--out",
            scratch / "o",
        ]
        print(
            f"{minutes} min: {run(*ONELOOK, 'predict', clip, *flags).megabytes:.0f} MB", flush=True
        )


def serve(given, scratch):
    cv2.setNumThreads(1)  # as the server does, or Python's side would be the slower for it
    photo, detector = (
        given.data / "darknet/photos/person.jpg",
        onelook.Detector.load(fastest(given.data)),
    )
    (scratch / "post.lua").write_text(
        f'wrk.method = "POST"; wrk.body = io.open("{photo}", "rb"):read("*a")'
    )
    command, ratios = [*ONELOOK, "serve", "-m", fastest(given.data), "--port", "0"], []
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        url = re.search(r"http://\S+", server.stderr.readline())[0]
        list(detector.stream([photo] * 8))
        for _ in range(given.rounds):
            start = time.perf_counter()
            own = len(list(detector.stream([photo.read_bytes()] * 1500))) / (
                time.perf_counter() - start
            )
            report = run(
                "wrk", "-t1", "-c32", "-d4s", "-s", scratch / "post.lua", f"{url}/detect"
            ).output
            assert "Non-2xx" not in report and "errors" not in report, report
            ratios.append(100 * float(re.search(r"Requests/sec:\s*(\S+)", report)[1]) / own)
        server.terminate()
    print(f"Python {own:.0f} pictures/s; HTTP with 32 clients, in percent of it: {spread(ratios)}")


def main():
    parts = {part.__name__: part for part in (detr, video, memory, serve)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=parts)
    peers.add_option(parser)
    parser.add_argument("--clip", default="", help="only the video whose name starts so")
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        parts[given.part](given, Path(scratch))


if __name__ == "__main__":
    main()
