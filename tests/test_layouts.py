"""Finding pictures, labels and splits without being told."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from onelook import OnelookError, load_dataset

from .making import boxes_of, coco_json, kinds, texture, voc_xml, write

ROW = "0 0.3 0.5 0.4 0.5"


def lay_out(root, pictures, labels, splits=("train", "valid", "test"), stems="ab"):
    """Each picture's class is named after it, so that a wrong pairing shows."""
    for split in splits:
        for stem in stems:
            write(root / pictures.format(split) / f"{stem}.jpg", texture(0))
            write(
                root / labels.format(split) / f"{stem}.xml",
                voc_xml([(f"{split} {stem}", (1, 1, 9, 9))]),
            )


def splits_of(dataset):
    return {
        sample.truth.names[0] if len(sample.truth) else sample.name: sample.split
        for sample in dataset.samples
    }


@pytest.mark.parametrize(
    ("pictures", "labels"),
    [
        ("{}", "{}"),
        ("{}/images", "{}/labels"),
        ("Images/{}", "Labels/{}"),
        ("{}/img", "{}/ann"),
        ("{}2017", "xml/{}2017"),
        ("{}_images", "{}_labels"),
        ("{}/shots", "{}/boxes"),
    ],
)
def test_splits_by_folder_with_the_same_names_in_each(tmp_path, pictures, labels):
    lay_out(tmp_path, pictures, labels)
    dataset = load_dataset(tmp_path)
    assert dataset.splits == {"train": 2, "val": 2, "test": 2} and not dataset.problems
    for sample in dataset.samples:
        split, stem = sample.truth.names[0].split()
        assert sample.name == f"{pictures.format(split)}/{stem}.jpg" and split.startswith(
            sample.split
        )


def test_a_folder_that_only_sounds_like_a_split_is_none(tmp_path):
    lay_out(tmp_path / "test", "{}", "{}", ["train_station", "test tubes"])
    assert load_dataset(tmp_path / "test").splits == {}


def test_vocdevkit_with_two_years(tmp_path):
    lay_out(
        tmp_path,
        "VOCdevkit/{}/JPEGImages",
        "VOCdevkit/{}/Annotations",
        ["VOC2007", "VOC2012"],
        "abc",
    )
    old, new = (tmp_path / f"VOCdevkit/VOC{year}" for year in (2007, 2012))
    lists = {
        old: {"Main/trainval": "a\nb", "Main/val": "b", "Main/test": "c"},
        new: {"Main/trainval": "a\nb\nc", "Main/cat_test": "a -1", "Segmentation/val": "a"},
    }
    for year, files in lists.items():
        for name, text in files.items():
            write(year / f"ImageSets/{name}.txt", text)
    write(new / "SegmentationClass/a.png", texture(0))
    dataset = load_dataset(tmp_path)
    assert list(splits_of(dataset).values()) == ["train", "val", "test", "train", "train", "train"]
    assert not dataset.problems


def test_paths_from_another_computer(tmp_path):
    for folder in ("one", "two"):
        write(tmp_path / f"images/{folder}/a.jpg", texture(0))
        write(tmp_path / f"labels/{folder}/a.txt", ROW)
    config = write(
        tmp_path / "data.yaml",
        "train: C:\\Users\\李\\set\\images\\two\nval: ../images/one\nnames: [x]",
    )
    assert [s.split for s in load_dataset(config).samples] == ["val", "train"]
    config.unlink()
    write(
        tmp_path / "cfg/obj.data",
        "classes= 1\ntrain  = /home/x/first.txt\nvalid = data/second.txt\n",
    )
    write(tmp_path / "first.txt", "/home/x/set/images/one/a.jpg\n/home/x/set/images/gone.jpg")
    write(tmp_path / "second.txt", "D:\\set\\images\\two\\a.jpg\r\n")
    dataset = load_dataset(tmp_path, classes="x")
    assert [s.split for s in dataset.samples] == ["train", "val"] and kinds(dataset) == [
        "listed-not-found"
    ]


def test_a_picture_in_two_lists_is_held_out_unless_none_would_train(tmp_path):
    lay_out(tmp_path, "", "", ["x"], ["a", "b", "test"])
    write(tmp_path / "train.txt", "a\nb")
    write(tmp_path / "test.txt", "b\ntest")
    write(tmp_path / "train_log.txt", "epoch 1\nepoch 2")
    dataset = load_dataset(tmp_path)
    assert splits_of(dataset) == {"x a": "train", "x b": "test", "x test": "test"}
    assert kinds(dataset) == ["listed-not-found", "two-splits"]
    write(tmp_path / "test.txt", "a\nb\ntest")
    assert splits_of(load_dataset(tmp_path)) == {"x a": "train", "x b": "train", "x test": "test"}


def test_an_index_file_stands_for_its_own_pictures(tmp_path):
    for split in ("train", "val"):
        write(tmp_path / f"{split}2017/1.jpg", texture(0))
        write(
            tmp_path / f"annotations/instances_{split}2017.json",
            coco_json({"1.jpg": [(1, (1, 1, 9, 9))]}, {1: split}),
        )
    assert splits_of(load_dataset(tmp_path)) == {"train": "train", "val": "val"}
    assert list(boxes_of(load_dataset(tmp_path / "annotations/instances_val2017.json"))) == [
        "val2017/1.jpg"
    ]


def test_one_split_given_alone_finds_the_class_list_above(tmp_path):
    write(tmp_path / "valid/images/a.jpg", texture(0))
    write(tmp_path / "valid/labels/a.txt", ROW)
    write(tmp_path / "data.yaml", "names: [fish]")
    assert load_dataset(tmp_path / "valid").classes == ("fish",)


def test_pictures_elsewhere(cli, tmp_path):
    lay_out(tmp_path, "photos", "labels", ["x"])
    assert "--images" in cli("train", tmp_path / "labels", fails=True).err
    assert len(load_dataset(tmp_path / "labels", images=tmp_path / "photos")) == 2


def test_litter_is_ignored(tmp_path):
    lay_out(tmp_path, "", "", ["x"])
    for name in (
        "__MACOSX/a.jpg",
        "._a.jpg",
        "._a.xml",
        ".DS_Store",
        "Thumbs.db",
        "README.txt",
        "notes.json",
    ):
        write(tmp_path / name, b'"junk"')
    dataset = load_dataset(tmp_path)
    assert len(dataset) == 2 and not dataset.problems


def test_two_pictures_with_one_stem(tmp_path):
    for name in ("a.jpg", "a.png", "b.jpg", "b.png"):
        write(tmp_path / name, texture(0))
    write(tmp_path / "a.xml", voc_xml([("x", (1, 1, 9, 9))], filename="a.png"))
    write(tmp_path / "b.xml", voc_xml([("x", (1, 1, 9, 9))]))
    dataset = load_dataset(tmp_path)
    assert list(boxes_of(dataset)) == ["a.png"] and "b.jpg and b.png both fit" in dataset.account()


def test_a_label_without_its_picture_is_not_given_to_another_split_s(tmp_path):
    lay_out(tmp_path, "{}/images", "{}/labels", ["train", "test"], "a")
    (tmp_path / "test/images/a.jpg").unlink()
    dataset = load_dataset(tmp_path)
    assert splits_of(dataset) == {"train a": "train"} and kinds(dataset) == ["no-picture"]


def test_a_label_without_its_picture_is_not_given_to_another_folder_s(tmp_path):
    lay_out(tmp_path, "{}_images", "{}_labels", ["cat", "dog"])
    (tmp_path / "cat_images/a.jpg").unlink()
    (tmp_path / "dog_labels/a.xml").unlink()
    write(tmp_path / "backup/b.xml", voc_xml([("stale", (1, 1, 9, 9))]))
    dataset = load_dataset(tmp_path)
    assert list(splits_of(dataset)) == ["cat b", "dog b"]
    assert kinds(dataset) == ["ambiguous-picture", "no-picture", "unlabelled"]


def test_an_index_does_not_take_another_split_s_picture(tmp_path):
    for name in ("train/1.jpg", "val/2.jpg", "val/3.jpg"):
        write(tmp_path / name, texture(0))
    box = [(1, (1, 1, 9, 9))]
    write(tmp_path / "train.json", coco_json({"1.jpg": box, "2.jpg": box}, {1: "train"}))
    write(tmp_path / "val.json", coco_json({"2.jpg": box, "3.jpg": []}, {1: "val"}))
    assert splits_of(load_dataset(tmp_path)) == {"train": "train", "val": "val", "val/3.jpg": "val"}
    assert len(load_dataset(tmp_path / "val.json", missing_labels="background")) == 2


def test_the_label_in_the_picture_s_own_place_wins(tmp_path):
    write(tmp_path / "images/3.png.jpg", texture(0))
    for folder in ("backup", "labels"):
        write(tmp_path / f"{folder}/3.png.xml", voc_xml([(folder, (1, 1, 9, 9))]))
    dataset = load_dataset(tmp_path)
    assert dataset.classes == ("labels",) and kinds(dataset) == ["two-labels"]


def test_a_class_folder_named_train_is_no_split_and_strays_are_noted(tmp_path):
    lay_out(tmp_path, "{}", "{}", ["bus", "train", "test1"])
    assert load_dataset(tmp_path).splits == {}
    lay_out(tmp_path, "{}", "{}", ["val"])
    assert kinds(load_dataset(tmp_path)) == ["no-split"] * 4


def test_no_folder_and_no_labels(cli, tmp_path):
    assert "no such folder" in cli("train", tmp_path / "absent", fails=True).err
    write(tmp_path / "photos/a.jpg", texture(0))
    said = cli("train", tmp_path, fails=True).err
    assert "No labels were found" in said and "voc (.xml)" in said and "photos (1 file)" in said


json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-2, 3)
    | st.floats()
    | st.sampled_from(["a.jpg", "", "1", "circle"]),
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(
            st.sampled_from(
                [
                    "id",
                    "name",
                    "file_name",
                    "bbox",
                    "image_id",
                    "category_id",
                    "points",
                    "label",
                    "shape_type",
                    "width",
                    "height",
                    "flags",
                ]
            ),
            inner,
        )
    ),
    max_leaves=14,
)
words = st.lists(
    st.sampled_from(
        [
            *"01 \t\n,;-",
            "0.5",
            "1e999",
            "nan",
            "a.jpg",
            "cat",
            "xmin,ymin,xmax,ymax,class,filename\n",
            "difficult",
            '"',
            "names: ",
            "train: ",
            "[",
            "{",
        ]
    ),
    max_size=30,
).map("".join)


@given(
    st.fixed_dictionaries(dict.fromkeys(["images", "annotations", "categories"], json_values)),
    json_values,
    words,
)
def test_any_label_file_gives_a_dataset_or_our_own_error(tmp_path_factory, coco, shapes, text):
    root = tmp_path_factory.mktemp("any")
    write(root / "a.jpg", texture(0))
    files = {"x.json": coco, "a.json": {"shapes": shapes}} | dict.fromkeys(
        ["a.txt", "train.txt", "x.csv", "data.yaml", "x.data", "a.xml"], text
    )
    for name, content in files.items():
        write(root / name, content)
    try:
        dataset = load_dataset(root)
    except OnelookError as error:
        assert str(root) in str(error)
    else:
        for box in (box for _, box in boxes_of(dataset).get("a.jpg", [])):
            assert 0 <= box[0] <= box[2] <= 100 and 0 <= box[1] <= box[3] <= 80
