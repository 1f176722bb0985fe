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
