"""Label files as people save them."""

import pytest
from PIL import Image, ImageOps

from onelook import OnelookError, load_dataset

from .making import boxes_of, coco_json, kinds, texture, voc_xml, write

BOX = (10, 20, 50, 60)
ROW = "0.3 0.5 0.4 0.5"  # the same box, in a 100×80 picture
CVAT = """<annotations><meta><task><labels><label><name>{0}</name></label></labels></task></meta>
<image name="{1}" width="100" height="80">{2}</image></annotations>"""


def labelme(*shapes):
    return {
        "imagePath": "..\\a.jpg",
        "shapes": [{"label": n, "shape_type": k, "points": p} for n, k, p in shapes],
    }


@pytest.fixture
def load(tmp_path):
    """Writes {path: content} beside a picture `a.jpg`, and loads the folder."""

    def call(files, pictures=("a.jpg",), saved_as="utf-8", **options):
        for seed, name in enumerate(pictures):
            write(tmp_path / name, texture(seed))
        for name, content in files.items():
            write(tmp_path / name, content, saved_as)
        return load_dataset(tmp_path, **options)

    return call


NAME, PICTURE = "安全 帽", "图 片/照 片.JPG"
EACH_FORMAT = {
    "voc": {
        "图 片/照 片.XML": '<?xml version="1.0" encoding="utf-8"?>\r\n' + voc_xml([(NAME, BOX)])
    },
    "yolo": {"图 片/照 片.txt": f"\r\n0\t{ROW} ", "classes.txt": f"{NAME} \r\n\r\n"},
    "coco": {
        "all.json": coco_json({"D:\\旧\\图 片\\照 片.JPG": [(3, (10, 20, 40, 40))]}, {3: NAME})
    },
    "lines": {
        "list.txt": "D:\\my data\\图 片\\照 片.JPG 10,20,50,60,0\r\n\r\n",
        "my_classes.txt": NAME,
    },
    "labelme": {"图 片/照 片.json": labelme((NAME, "rectangle", [[50, 60], [10, 20]]))},
    "cvat": {
        "annotations.xml": CVAT.format(
            NAME, PICTURE, f'<box label="{NAME}" xtl="10" ytl="20" xbr="50" ybr="60"/>'
        )
    },
    "tf-csv": {
        "all.csv": f"filename,width,height,class,xmin,ymin,xmax,ymax\r\n"
        f"照 片.JPG,100,80,{NAME},10,20,50,60"
    },
    "createml": {
        "图 片/照 片.json": [
            {
                "image": "old.jpg",
                "annotations": [
                    {"label": NAME, "coordinates": {"x": 30, "y": 40, "width": 40, "height": 40}}
                ],
            }
        ]
    },
    "truth": {"truth/照 片.txt": f"{NAME} 10 20\t50 60\r\n"},
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize("name", EACH_FORMAT)
def test_every_format_in_every_encoding(load, name, encoding):
    dataset = load(EACH_FORMAT[name], [PICTURE], encoding)
    assert boxes_of(dataset) == {PICTURE: [(NAME, BOX)]}
    assert (dataset.formats, dataset.classes, dataset.problems) == ((name,), (NAME,), ())


def test_another_encoding_can_be_named(load):
    files = {"a.xml": voc_xml([("café", BOX)])}
    with pytest.raises(OnelookError, match=r"a\.xml.*--encoding"):
        load(files, saved_as="cp1252")
    assert load(files, saved_as="cp1252", encoding="cp1252").classes == ("café",)


@pytest.mark.parametrize("name", ["猫", "皮皮虾", "石头_1", "猫1"])
def test_gbk_names_that_happen_to_be_valid_utf_8(load, name):
    files = {
        "图片0.txt": f"0 {ROW}",
        "classes.txt": name,
        "train.txt": "图片0",
        "b.xml": voc_xml([(name, BOX)]),
        "val.txt": "b",
    }
    dataset = load(files, ["图片0.jpg", "b.jpg"], "gbk")
    assert dataset.classes == (name,) and dataset.splits == {"train": 1, "val": 1}


@pytest.mark.parametrize(
    "name", ["кошка", "вода", "café", "α", "90°", "sac à main", "aa图b", "苹果"]
)
@pytest.mark.parametrize("encoding", [None, "gbk"])
def test_utf_8_names_stay_as_they_are(load, name, encoding):
    assert load({"a.xml": voc_xml([(name, BOX)])}, encoding=encoding).classes == (name,)


def test_a_pasted_no_break_space_makes_no_second_class(load):
    xml = voc_xml([("big cat", BOX), ("big\xa0cat", (1, 1, 9, 9))])
    assert load({"a.xml": xml}).classes == ("big cat",)


def test_yolo_rows_with_a_model_s_score(load):
    assert boxes_of(load({"a.txt": f"0 {ROW} 0.9", "classes.txt": "a"})) == {"a.jpg": [("a", BOX)]}


def test_class_lists_that_disagree(load):
    with pytest.raises(OnelookError, match=r"coco\.names and obj\.names .* --classes"):
        load({"a.txt": f"0 {ROW}", "coco.names": "person\ncar", "obj.names": "cat"})
    assert load({}, classes="dog").samples[0].truth.names == ["dog"]
    assert load({"obj.data": "names = data/obj.names"}).classes == ("cat",)


def test_a_class_list_that_was_cut_short_can_be_given_in_full(load):
    dataset = load({"a.txt": f"1 {ROW}", "classes.txt": "cat"}, classes="cat,dog")
    assert boxes_of(dataset) == {"a.jpg": [("dog", BOX)]}


def test_borrowing_the_class_list_of_other_pictures_is_noted(load):
    files = {"cat/a.txt": f"0 {ROW}", "cat/classes.txt": "cat", "dog/b.txt": f"0 {ROW}"}
    assert kinds(load(files, ["cat/a.jpg", "dog/b.jpg"])) == ["no-class-list"]


def test_voc_fractions_tag_order_parts_and_a_size_of_zero(load):
    xml = """<annotation><object><part><name>hand</name><bndbox><xmin>1</xmin><ymin>1</ymin>
    <xmax>5</xmax><ymax>5</ymax></bndbox></part><!-- a comment --><bndbox><ymax> 60 </ymax>
    <xmin>10.657</xmin><xmax>50</xmax><ymin>20</ymin></bndbox><name>person</name></object>
    <size><width>0</width><height>0</height></size><filename>b.jpg</filename></annotation>"""
    dataset = load({"a.xml": xml}, ["a.jpg", "b.jpg"])
    assert boxes_of(dataset) == {"a.jpg": [("person", (10.66, 20, 50, 60))]}
    assert dataset.samples[0].size == (100, 80) and dataset.classes == ("person",)


def test_every_box_is_accounted_for(load):
    written = [
        (50, 60, 10, 20),
        (-5, 30, 120, 70),
        (7, 7, 7, 9),
        BOX,
        (200, 0, 300, 9),
        ("x", 1, 2, 3),
        ("nan", 1, 2, 3),
        (1, 2, 3, 4),
    ]
    dataset = load({"a.xml": voc_xml([("a", box) for box in written])})
    assert [box for _, box in boxes_of(dataset)["a.jpg"]] == [BOX, (0, 30, 100, 70), (1, 2, 3, 4)]
    assert [(p.file, p.line, p.kind, p.action) for p in dataset.problems] == [
        ("a.xml", 2, "swapped-corners", "repaired"),
        ("a.xml", 3, "past-edge", "repaired"),
        ("a.xml", 4, "zero-area", "dropped"),
        ("a.xml", 5, "repeated-box", "dropped"),
        ("a.xml", 6, "outside", "dropped"),
        ("a.xml", 7, "unreadable-box", "dropped"),
        ("a.xml", 8, "unreadable-box", "dropped"),
    ]
    assert "8 boxes read, 2 repaired, 5 dropped" in dataset.account()


def test_a_polygon_among_yolo_boxes(load):
    dataset = load({"a.txt": f"0 {ROW}\n1 0.1 0.5 0.6 0.25 0.4 1\n", "obj.names": "box\npolygon"})
    assert boxes_of(dataset)["a.jpg"] == [("box", BOX), ("polygon", (10, 20, 60, 80))]


def test_pixels_in_a_yolo_file_are_named_and_the_picture_is_no_background(load):
    dataset = load({"a.txt": "0 30 40 40 40", "classes.txt": "a", "train.txt": "a.jpg"})
    assert not dataset.samples
    with pytest.raises(OnelookError, match=r"a\.txt, line 1: 40 looks like pixels"):
        dataset.require_boxes()


def test_a_class_id_beyond_the_list(load):
    dataset = load({"a.txt": f"0 {ROW}\n\n2 {ROW}", "classes.txt": "cat\ndog"})
    assert "a.txt, line 3: class id 2 is not in classes.txt" in dataset.account()
    assert "labelImg rewrites" in dataset.account() and dataset.tally()["dropped"] == 1


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("data.yaml", "names: [no, '01']"),
        ("data.yaml", "names:\n  1: 01\n  0: no\n"),
        ("cfg/pets.names", "no\n01\n"),
        ("labels/classes.txt", "no\n01"),
    ],
)
def test_class_lists(load, name, text):
    dataset = load({"labels/a.txt": f"1 {ROW}", name: text}, ["images/a.jpg"])
    assert dataset.classes == ("no", "01") and dataset.samples[0].truth.names == ["01"]


def test_each_folder_s_own_class_list_names_its_ids(load):
    files = {
        "x/a.txt": f"0 {ROW}",
        "x/classes.txt": "cat\ndog",
        "y/b.txt": f"0 {ROW}",
        "y/classes.txt": "dog",
    }
    dataset = load(files, ["x/a.jpg", "y/b.jpg"])
    assert [sample.truth.names for sample in dataset.samples] == [["cat"], ["dog"]]
    assert "two-class-lists" in kinds(dataset)


def test_ids_without_a_list_keep_their_numbers_until_one_is_given(load):
    assert load({"a.txt": f"2 {ROW}"}).classes == ("0", "1", "2")
    assert kinds(load({})) == ["no-class-list"]
    assert boxes_of(load({}, classes="x,y,z")) == {"a.jpg": [("z", BOX)]}


@pytest.mark.parametrize("content", [{"c": 1, "a": 2}, {"0": "c", "1": "a"}, ["c", "a"], "c\na\n"])
def test_a_given_list_fixes_the_order_and_chooses_a_subset(load, tmp_path_factory, content):
    file = write(
        tmp_path_factory.mktemp("map") / ("m.txt" if isinstance(content, str) else "m.json"),
        content,
    )
    dataset = load({"a.txt": f"0 {ROW}\n1 {ROW}\n2 {ROW}", "classes.txt": "a\nb\nc"}, classes=file)
    assert dataset.classes == ("c", "a") and dataset.samples[0].truth.labels.tolist() == [1, 0]
    assert kinds(dataset) == ["class-not-chosen"]


def test_coco_categories_are_matched_by_name(load):
    train = coco_json({"a.jpg": [(7, (10, 20, 40, 40))]}, {0: "pets", 1: "cat", 3: "dog", 7: "fox"})
    train["categories"][1]["supercategory"] = "pets"
    val = coco_json({"a.jpg": [(1, (10, 20, 40, 40))]}, {1: "fox", 2: "cat"})
    files = {"train/_annotations.coco.json": train, "valid/_annotations.coco.json": val}
    dataset = load(files, ["train/a.jpg", "valid/a.jpg"])
    assert boxes_of(dataset) == {"train/a.jpg": [("fox", BOX)], "valid/a.jpg": [("fox", BOX)]}
    assert dataset.classes == ("cat", "dog", "fox") and dataset.class_ids == {
        "cat": 1,
        "dog": 3,
        "fox": 7,
    }


def test_coco_ids_may_be_floats(load):
    content = coco_json({"a.jpg": [(3, (10, 20, 40, 40))]}, {3.0: "cat"})
    content["annotations"][0]["image_id"] *= 1.0
    dataset = load({"x.json": content})
    assert boxes_of(dataset) == {"a.jpg": [("cat", BOX)]} and dataset.class_ids == {"cat": 3}


def test_coco_boxes_without_a_picture_or_category_are_counted(load):
    content = coco_json(
        {"a.jpg": [(1, (1, 1, 9, 9)), (5, (1, 1, 9, 9))], "gone.jpg": [(1, (1, 1, 9, 9))]}, {1: "a"}
    )
    content["annotations"].append({"id": 9, "image_id": 99, "category_id": 1, "bbox": [1, 1, 9, 9]})
    assert load({"x.json": content}).tally() == {"read": 4, "kept": 1, "repaired": 0, "dropped": 3}


def test_likely_typos_are_reported_and_spaces_ignored(load):
    dataset = load(
        {
            "a.xml": voc_xml([("dog", BOX), ("dog ", (1, 1, 9, 9))]),
            "b.xml": voc_xml([("Dog", BOX)]),
        },
        ["a.jpg", "b.jpg"],
    )
    assert dataset.classes == ("Dog", "dog")
    assert [(p.kind, p.file) for p in dataset.problems] == [("class-typo", "b.xml")]


def test_backgrounds_and_unlabelled_pictures(load):
    files = {"a.xml": voc_xml([("a", BOX)]), "b.txt": "\n", "c.xml": voc_xml([])}
    pictures = [f"{stem}.jpg" for stem in "abcde"]
    dataset = load(files, pictures)
    assert [len(s.truth) for s in dataset.samples] == [1, 0, 0] and kinds(dataset) == [
        "unlabelled"
    ] * 2
    assert len(load({}, missing_labels="background")) == 5
    assert boxes_of(load({"train.txt": "a\nd\n"})).keys() == {"a.jpg", "b.jpg", "c.jpg", "d.jpg"}


def test_a_broken_label_file_never_makes_a_background(load):
    files = {
        "a.xml": voc_xml([("a", BOX)]),
        "b.xml": voc_xml([("a", BOX)])[:-20],
        "c.txt": "0,0.5,0.5,0.1,0.1",
        "d.xml": "",
    }
    dataset = load(files, ["a.jpg", "b.jpg", "c.jpg", "d.jpg"], missing_labels="background")
    assert list(boxes_of(dataset)) == ["a.jpg"] and kinds(dataset) == ["unreadable-file"] * 3


def test_xml_and_txt_in_one_folder(load):
    files = {f"{stem}.xml": voc_xml([("a", BOX)]) for stem in "abc"}
    files |= {
        "b.txt": f"0 {ROW}",
        "c.txt": "0 0.5 0.5 0.2 0.2",
        "d.txt": f"0 {ROW}",
        "classes.txt": "a",
    }
    dataset = load(files, [f"{stem}.jpg" for stem in "abcd"])
    assert list(boxes_of(dataset).values()) == [[("a", BOX)]] * 4
    assert [(p.file, p.kind) for p in dataset.problems] == [("c.txt", "two-labels")]


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_the_declared_size_tells_how_boxes_on_a_turned_photo_were_drawn(
    load, tmp_path, orientation
):
    stored, exif = Image.new("L", (100, 80)), Image.Exif()
    stored.paste(255, (10, 5, 50, 30))
    exif[0x0112] = orientation
    for stem in "ab":
        write(tmp_path / f"{stem}.png", stored, exif=exif)
    upright = ImageOps.exif_transpose(Image.open(tmp_path / "a.png")).getbbox()
    files = {
        "a.xml": voc_xml([("a", (10, 5, 50, 30))], (100, 80)),
        "b.xml": voc_xml([("a", upright)], (80, 100)),
    }
    assert list(boxes_of(load(files, [])).values()) == [[("a", upright)]] * 2


def test_a_picture_resized_after_labelling(load):
    files = {
        "a.xml": voc_xml([("a", (20, 40, 100, 120))], (200, 160)),
        "b.xml": voc_xml([("a", BOX)], (500, 375)),
    }
    dataset = load(files, ["a.jpg", "b.jpg"])
    assert list(boxes_of(dataset).values()) == [[("a", BOX)]] * 2
    assert kinds(dataset) == ["resized-picture", "wrong-size"]


def test_labelme_shapes(load):
    shapes = [
        ("p", "polygon", [[10, 30], [50, 20], [20, 60]]),
        ("c", "circle", [[30, 40], [42, 56]]),
        ("d", "point", [[1, 1]]),
    ]
    dataset = load({"a.json": labelme(*shapes)})
    assert boxes_of(dataset)["a.jpg"] == [("p", BOX), ("c", BOX)] and kinds(dataset) == [
        "not-a-box"
    ]


def test_cvat_shapes(load):
    shapes = """<polygon label="p" points="10,30;50,20;20,60"/><tag label="day"/>
    <polyline label="p"/>
    <box label="r" xtl="20" ytl="10" xbr="40" ybr="70" rotation="90">
    <attribute name="difficult">true</attribute></box>
    <ellipse label="e" cx="30" cy="40" rx="20" ry="20" rotation="30"/>"""
    dataset = load({"annotations.xml": CVAT.format("p", "a.jpg", shapes)})
    assert boxes_of(dataset)["a.jpg"] == [("p", BOX), ("r", (0, 30, 60, 50)), ("e", BOX)]
    assert dataset.samples[0].truth.difficult.tolist() == [False, True, False] and kinds(
        dataset
    ) == ["not-a-box"]


def test_a_csv_from_a_spreadsheet(load):
    text = "My labels;;\n\nClass;FileName;xmin;xmax;ymin;ymax\n"
    text += '"a;b";a.jpg;10,5;50;20;60\n;;;;;\n;b.jpg;;;;\n'
    assert boxes_of(load({"x.csv": text}, ["a.jpg", "b.jpg"])) == {
        "a.jpg": [("a;b", (10.5, 20, 50, 60))],
        "b.jpg": [],
    }


def test_truth_files_keep_difficult_and_detections_are_no_labels(load):
    files = {
        "truth/a.txt": "traffic light 10 20 50 60 difficult\nbus 2 1 1 9 9",
        "found/a.txt": "bus 0.9 1 1 9 9",
    }
    dataset = load(files)
    truth = dataset.samples[0].truth
    assert truth.names == ["traffic light", "bus 2"] and truth.difficult.tolist() == [True, False]
    assert not dataset.problems


def test_xml_entities_read_no_other_file(load, tmp_path):
    secret = write(tmp_path / "secret.key", "hunter2")
    xml = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{secret.as_uri()}">]>' + voc_xml([("aX", BOX)]).replace(
        "X", "&e;"
    )
    assert load({"a.xml": xml}).classes == ("a",)
