import shutil

import pytest
from PIL import Image
from support import run_json

from edge_cl import EdgeCLError, Learner


@pytest.fixture
def swapped(unseen, tmp_path):
    """Three images of a 0 lie among those of a 1."""
    folder = shutil.copytree(unseen, tmp_path / "test")
    for index, path in enumerate(sorted(folder.glob("0/*"))[:3]):
        path.rename(folder / f"1/swapped-{index}.png")
    return folder


def test_mistakes_are_listed_the_most_confident_first_and_drawn(trained, swapped, tmp_path):
    result = run_json("evaluate", trained, swapped, "--sheet", tmp_path / "mistakes.png")
    mistakes = result["mistakes"]
    assert len(mistakes) == round(result["images"] * (1 - result["accuracy"]))
    planted = [each for each in mistakes if "swapped" in each["path"].rpartition("/")[2]]
    assert [(each["label"], each["predicted"]) for each in planted] == [("1", "0")] * 3
    confidences = [each["confidence"] for each in mistakes]
    assert confidences == sorted(confidences, reverse=True)
    assert "auroc" not in result
    assert min(Image.open(tmp_path / "mistakes.png").size) > 600  # At least two tiles a side.


def test_the_sheet_never_replaces_a_photo(trained, swapped):
    photo = swapped / "1/swapped-0.png"
    content = photo.read_bytes()
    with pytest.raises(EdgeCLError, match="one of the images"):
        Learner(trained).evaluate(swapped, sheet=photo)
    assert photo.read_bytes() == content
