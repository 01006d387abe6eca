import numpy as np
import pytest
from PIL import Image, PdfParser

from edge_cl import EdgeCLError
from edge_cl.evaluation.contact_sheet import GAP, LARGEST_TILE, check_sheet_target, draw_sheet
from edge_cl.settings import Preprocessing
from edge_cl.sources.item import Item

WHOLE = Preprocessing(64)


def plain(colour):
    return Item("", picture=Image.new("RGB", (20, 20), colour))


def caption(path, text):
    draw_sheet(path, [(plain("white"), [text])], WHOLE)
    return np.asarray(Image.open(path))


def test_tiles_show_the_models_region_in_order_and_a_bad_one_keeps_its_place(tmp_path):
    halves = Image.new("RGB", (40, 20), "red")
    halves.paste("blue", (20, 0, 40, 20))
    items = [Item(str(tmp_path / "gone.jpg")), Item("", picture=halves), plain("lime")]
    right_half = Preprocessing(64, crop="0.5,0,0.5,1")
    draw_sheet(tmp_path / "sheet.png", [(item, []) for item in items], right_half)
    sheet, step = Image.open(tmp_path / "sheet.png"), LARGEST_TILE + GAP
    assert sheet.getpixel((step + 60, 160)) == (0, 0, 255)
    assert sheet.getpixel((160, step + 160)) == (0, 255, 0)


def test_different_labels_look_different_in_any_script(tmp_path):
    labels = ["", "pear", "$x^$", "груша", "תפוח", "تفاح", "苹果", "香蕉", "\udce9", "a\nb", "🍐"]
    labels += ["long " * 500 + end for end in "12"]
    drawn = [caption(tmp_path / "sheet.png", label) for label in labels]
    assert len({picture.tobytes() for picture in drawn}) == len(labels)
    assert all((picture[:, -GAP + 2 :] == 255).all() for picture in drawn)


def test_a_sheet_is_bounded_and_a_pdf_has_pages(tmp_path):
    draw_sheet(tmp_path / "sheet.jpg", [(plain("red"), ["a", "b"])] * 5000, WHOLE)
    assert max(Image.open(tmp_path / "sheet.jpg").size) < 2000
    draw_sheet(tmp_path / "sheet.pdf", [(plain("red"), [])] * 101, WHOLE)
    with PdfParser.PdfParser(str(tmp_path / "sheet.pdf")) as document:
        assert len(document.pages) == 2


def test_a_sheet_never_takes_the_place_of_a_photo(tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "a.png")
    items = [Item("clip.mp4#t=1.000"), Item(f"{tmp_path}/./a.png")]
    with pytest.raises(EdgeCLError, match="one of the images"):
        check_sheet_target(tmp_path / "a.png", items)
    with pytest.raises(EdgeCLError, match="End its name"):
        check_sheet_target(tmp_path / "a.csv", items)
