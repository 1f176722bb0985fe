import numpy as np
import pytest

import onelook


@pytest.mark.parametrize(
    ("name", "pictures", "boxes", "dropped", "classes", "splits"),
    [
        ("bccd", 364, 4888, 2, 3, {"train": 205, "val": 87, "test": 72}),
        ("raccoon", 200, 217, 0, 1, {"train": 160, "test": 40}),
        ("aquarium", 638, 4817, 2, 7, {"train": 448, "val": 127, "test": 63}),
        ("coco-val", 206, 1786, 0, 80, {"val": 206}),
        ("voc-sample", 109, 286, 0, 20, {}),
    ],
)
def test_datasets_load_as_they_lie(real_data, name, pictures, boxes, dropped, classes, splits):
    dataset = onelook.load_dataset(real_data / name)
    assert (len(dataset), len(dataset.classes), dataset.splits) == (pictures, classes, splits)
    assert sum(len(sample.truth) for sample in dataset.samples) == boxes - dropped
    assert [problem.kind for problem in dataset.problems] == ["zero-area"] * dropped


@pytest.mark.parametrize(
    ("name", "flag", "flagged"), [("coco-val", "crowd", 21), ("voc-sample", "difficult", 38)]
)
def test_flags_are_read(real_data, name, flag, flagged):
    samples = onelook.load_dataset(real_data / name).samples
    assert np.concatenate([sample.truth.flag(flag) for sample in samples]).sum() == flagged


def test_cocoapi_s_published_scores(real_data, cli):
    folder = real_data / "metrics/cocoapi"
    results = folder / "instances_val2014_fakebbox100_results.json"
    scores = cli(
        "eval", folder / "instances_val2014_100.json", "--detections", results, "--json"
    ).json
    expected = [0.50458, 0.69697, 0.57298, 0.58563, 0.51940, 0.50140]
    expected += [0.38681, 0.59368, 0.59535, 0.63981, 0.56642, 0.56429]
    assert list(scores.values())[:12] == pytest.approx(expected, abs=6e-6)


def test_the_voc_toy_s_published_scores(real_data, cli):
    folder = real_data / "metrics/voc-toy"
    scores = cli("eval", folder, "--detections", folder / "detections", "--json").json
    assert (scores["voc07"], scores["voc"]) == pytest.approx((0.8864, 0.8958), abs=5e-5)


def test_the_default_model_learns_blood_cells_from_imagenet(real_data):
    run = onelook.train(real_data / "bccd", epochs=8)
    end = run.events()[-1]
    assert end["ap"] == pytest.approx(end["network_ap"], abs=0.005)
    assert onelook.evaluate(real_data / "bccd", run).scores.ap50 > 0.75


@pytest.mark.parametrize(
    ("name", "original", "images", "pictures"),
    [
        ("coco", "voc-sample", "JPEGImages", 100),
        ("cvat", "voc-sample", "JPEGImages", 100),
        ("darknet", "voc-sample", "JPEGImages", 100),
        ("labelme", "voc-sample", "JPEGImages", 10),
        ("tf-csv", "raccoon", "images", 200),
    ],
)
def test_other_formats_agree_with_the_voc_originals(real_data, name, original, images, pictures):
    truths = {s.stem: s.truth for s in onelook.load_dataset(real_data / original).samples}
    dataset = onelook.load_dataset(
        real_data / "other-formats" / name, images=real_data / original / images
    )
    assert len(dataset) == pictures and dataset.tally()["dropped"] == 0
    for sample in dataset.samples:
        ours, theirs = sample.truth, truths[sample.stem]
        gaps = abs(ours.boxes[:, None] - theirs.boxes).max(2)
        assert len(ours) == len(theirs) and gaps.min(1).max() <= 1
        assert ours.names == theirs[gaps.argmin(1)].names


def test_raccoon_s_copies_are_found_and_kept_together(real_data, cli):
    files = sorted((real_data / "raccoon/images").iterdir())
    by_content = {}
    for file in files:
        by_content.setdefault(file.read_bytes(), set()).add(f"images/{file.name}")
    pairs = [names for names in by_content.values() if len(names) > 1]
    groups = cli("data", "check", real_data / "raccoon", "--json").json["copies"]
    assert len(pairs) == 4 and all(any(pair <= set(group) for group in groups) for pair in pairs)
    cli("data", "split", real_data / "raccoon", "--out", "split")
    assert "leak" not in [
        p["kind"] for p in cli("data", "check", "split", "--json").json["problems"]
    ]


def test_frames_of_a_real_video_are_collected(real_data, cli):
    said = cli("data", "collect", real_data / "videos/car-detection.mp4", "--out", "frames").out
    kept, duplicates = (int(word) for word in said.split()[:3:2])
    assert kept + duplicates == 31 and kept > 15  # 377 frames at 12.5 a second
