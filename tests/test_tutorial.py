import os
import re
import subprocess

from PIL import Image
from support import EDGE_CL, REPOSITORY, digits, photo

from edge_cl import Learner

FOLDERS = {
    "photos/apple": 12,
    "photos/lime": 12,
    "photos/pear": 12,
    "mango": 5,
    "till-2-photos/fig": 8,
}


def test_its_commands_tell_its_story(tmp_path):
    for digit, (name, count) in enumerate(FOLDERS.items()):
        (tmp_path / name).mkdir(parents=True)
        for index, image in enumerate(digits([digit], 0, count)[0]):
            Image.fromarray(image).save(tmp_path / name / f"{index}.png")
    Image.fromarray(digits([3], 5, 6)[0][0]).save(tmp_path / "new.jpg", quality=100)
    photo("flower.jpg").save(tmp_path / "cat.jpg")
    script = "".join(
        re.findall(r"```sh\n(.*?)```", (REPOSITORY / "docs/tutorial.md").read_text(), re.S)
    )
    environment = os.environ | {"PATH": f"{EDGE_CL.parent}:{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert re.search(r"cat\.jpg\t.*\tunknown", done.stdout)
    assert "5 moved from another label" in done.stdout
    assert "new.jpg\tmango" in done.stdout
    assert '"id": 2, "path": "new.jpg", "label": "mango"' in done.stdout
    assert Learner(tmp_path / "both").status().classes == {
        name.rpartition("/")[2]: count for name, count in FOLDERS.items()
    }
    assert (tmp_path / "both.onnx").is_file()
