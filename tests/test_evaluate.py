import shutil
from pathlib import Path

import pytest

import onelook

from .making import NAMES, TINY, coco_json, texture, voc_xml, write


@pytest.fixture
def pets(tmp_path):
    root = tmp_path / "pets"
    for stem, objects in {
        "007": [("big cat", (10, 10, 50, 50))],
        "b": [("sofa", (5, 5, 60, 40))],
    }.items():
        write(root / f"{stem}.jpg", texture(0))
        write(root / f"{stem}.xml", voc_xml(objects))
    return root


def test_the_test_split_is_scored_by_default(cli, blocks, run):
    outcome = cli("eval", blocks, "-m", run.folder, "--json")
    result = outcome.json
    assert result["ap50"] > 0.9 and result["voc"] > 0.9 and set(result["per_class"]) == set(NAMES)
    assert (result["split"], result["images"], result["trained_on"]) == ("the test split", 12, 0)
    assert "trained on none of them" in outcome.err and not list(Path().iterdir())


def test_it_says_how_many_pictures_the_model_has_seen_under_any_name(cli, blocks, run, tmp_path):
    for new, number in enumerate([1, 2, 70]):
        write(tmp_path / f"{new}.jpg", (blocks / f"images/图 {number}.jpg").read_bytes())
        shutil.copy(blocks / f"xml/图 {number}.xml", tmp_path / f"{new}.xml")
    outcome = cli("eval", tmp_path, "-m", run.folder)
    assert "all pictures: 3 pictures, 6 boxes. The model was trained on 2 of them" in outcome.err
    assert "<b>blue</b>" in outcome.out and Path("runs/eval/report.html").exists()


def test_without_splits_a_moved_run_still_knows_its_validation_pictures(blocks, tmp_path):
    data = shutil.copytree(blocks, tmp_path / "data", ignore=shutil.ignore_patterns("ImageSets"))
    run = onelook.train(data, epochs=1, out=data / "runs/first", **TINY)
    held_out = set(run.split()["val"])
    moved = data.rename(tmp_path / "moved")
    evaluation = onelook.evaluate(moved, moved / "runs/first")
    assert {sample.name for sample in evaluation.samples} == held_out and evaluation.trained_on == 0
    assert evaluation.notes[0].startswith("16 of them chose its weights")


def test_classes_are_matched_by_name_not_position(blocks, run):
    forward, backward = (
        onelook.evaluate(onelook.load_dataset(blocks, classes=names), run).scores.ap
        for names in (NAMES, NAMES[::-1])
    )
    assert forward == pytest.approx(backward) and forward > 0.5


def test_a_model_of_other_classes_asks_for_a_class_map(cli, pets, run):
    assert "--class-map" in cli("eval", pets, "-m", run.folder, fails=True).err
    notes = cli("eval", pets, "-m", run.folder, "--class-map", "红 block=sofa", "--json").json[
        "notes"
    ]
    assert "not scored: <b>blue</b>" in notes[0] and "scoring 0: big cat" in notes[1]


def test_txt_detections(cli, pets, tmp_path):
    write(
        tmp_path / "found/007.txt", "big cat 1.2e-05 10 10 50 50\r\n\r\nfox 0.9 1 1 5 5", "utf-16"
    )
    write(tmp_path / "found/b.txt", "Couch\t0.7\t5\t5\t60\t40\n")
    result = cli("eval", pets, "--detections", tmp_path / "found", "--json").json
    assert (result["ap"], result["voc07"]) == pytest.approx((1, 1)) and "fox" in result["notes"][0]


@pytest.mark.parametrize(
    "line", ["sofa 5 5 60 40", "sofa 0.9 50 50 10 10", "sofa 0.9 .1 .1 .5 .5", "sofa nan 1 1 5 5"]
)
def test_a_bad_detection_names_its_line(cli, pets, tmp_path, line):
    write(tmp_path / "found/b.txt", f"\n{line}\n")
    assert "b.txt, line 2" in cli("eval", pets, "--detections", tmp_path / "found", fails=True).err


def test_coco_results_use_the_dataset_s_ids_and_need_no_pictures(cli, tmp_path):
    truth = coco_json(
        {"a.jpg": [(7, (1, 2, 30, 40))], "b.jpg": [(3, (5, 5, 9, 9))]}, {3: "x", 7: "y"}
    )
    found = [{"image_id": 1, "category_id": 7, "bbox": [1, 2, 30, 40], "score": 0.5}]
    data, results = write(tmp_path / "truth.json", truth), write(tmp_path / "found.json", found)
    result = cli("eval", data, "--detections", results, "--json", "--out", tmp_path / "out").json
    assert {name: row["ap"] for name, row in result["per_class"].items()} == pytest.approx(
        {"x": 0, "y": 1}
    )
    assert (tmp_path / "out/report.html").exists()
    assert (
        cli(
            "eval", data, "--detections", write(results, []), "--json", "--out", tmp_path / "none"
        ).json["ap"]
        == 0
    )


def test_coco_results_for_a_voc_dataset_go_by_stem(cli, pets, tmp_path):
    found = [{"image_id": 7, "category_id": 1, "bbox": [10, 10, 40, 40], "score": 0.5}]
    results = write(tmp_path / "found.json", found)
    assert cli("eval", pets, "--detections", results, "--json").json["ap"] == pytest.approx(0.5)
    write(results, [found[0] | {"image_id": 99}])
    assert "has none of them" in cli("eval", pets, "--detections", results, fails=True).err
    write(results, {"images": []})
    assert "not COCO results" in cli("eval", pets, "--detections", results, fails=True).err


def test_one_thing_is_scored(cli, pets):
    assert "a model (-m), or --detections" in cli("eval", pets, fails=True).err
