import csv

import numpy as np
import pytest

from bayestrack import io
from bayestrack.io._numbers import read_numbers

EXPECTED = [[10, 20, 30.5, 40], [np.nan] * 4]


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "truth.txt").write_bytes(text.encode())
        return tmp_path / "truth.txt"

    return save


@pytest.mark.parametrize(
    "text",
    [
        "11,21,30.5,40\nNaN,NaN,NaN,NaN",
        "11\t21\t30.5\t40\r\nnan\tnan\tnan\tnan\r\n\r\n",
        " 11  21 30.5 40\r0 0 0 0\r",
        "\ufeff11, 21, 30.5, 40,\n,,,\nNaN,NaN,NaN,NaN,\n",
        "Clip 7 labels\n\nX;Y;Width;Height\n11;21;30,5;40\nNaN;NaN;NaN;NaN",
        '"11","21","30,5","40"\n"NaN","NaN","NaN","NaN"',
        "x,y,w,h,score,class\n11,21,30.5,40,0.9,1\n0,0,0,0,0,1",
        "w,h,x,y\n30.5,40,11,21 # first\n0,0,0,0",
        "10,20,40.5,20,40.5,60,10,60\nnan,nan,nan,nan,nan,nan,nan,nan",
    ],
)
def test_files_as_users_save_them(saved, text):
    np.testing.assert_array_equal(io.read_boxes(saved(text)), EXPECTED)


def test_vot_masks(saved):
    boxes = io.read_boxes(saved("m5,6,7,8,0,56\nm0,0,0,0,0\n"))
    np.testing.assert_array_equal(boxes, [[5, 6, 7, 8], [np.nan] * 4])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no row of numbers"),
        ("1,2,3,4\n1,2,x,4", "line 2: 'x' is not a number"),
        ("1,2,x,4\n1,2,3,4", "line 1"),
        ("1,2,3,4\n1,,3,4", "line 2"),
        ("1,2,3,4,5", "5 numbers"),
        ("1,2,inf,4", "line 1"),
        ("x1,y1,x2,y2\n1,2,3,4", "two corners"),
        ("frame,time,x,y,width,height,confidence,visible\n0,0,1,2,3,4,1,1", "keep only"),
    ],
)
def test_what_is_ambiguous_is_named(saved, text, message):
    with pytest.raises(ValueError, match=message):
        io.read_boxes(saved(text))


def test_tables_of_numbers(saved, tmp_path):
    assert read_numbers(saved("[[1 2]\n [3 -4e1]]")).tolist() == [[1, 2], [3, -40]]
    with pytest.raises(ValueError, match="line 2: 1 numbers"):
        read_numbers(saved("1 2\n3"))
    with pytest.raises(FileNotFoundError, match="not a file"):
        read_numbers(tmp_path)


def test_published_annotations_have_a_box_for_each_frame(data):
    with (data / "video/peers.csv").open() as file:
        for row in csv.DictReader(file):
            boxes = io.read_boxes(data / "video" / row["annotation"])
            assert boxes.shape == (int(row["frames"]), 4)
            assert (boxes[0, 2:] > 0).all()


@pytest.mark.parametrize("separator", ";\t")
def test_points_mark_thousands_only_among_decimal_commas(saved, separator):
    def numbers(text):
        return read_numbers(saved(text.replace(";", separator))).tolist()

    assert numbers("1.003,5;20\n1.007;2,25") == [[1003.5, 20], [1007, 2.25]]
    assert numbers("Clips 1,2; labels\n1.003;20") == [[1.003, 20]]
    assert numbers("1.003,2.004;5,6.000") == [[1.003, 2.004, 5, 6]]
