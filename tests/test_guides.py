"""Run each guide's `sh` blocks in order, and check that what it says comes true."""

import json
import os
import re
import signal
import subprocess
from contextlib import suppress

import numpy as np
import parts
import pytest
from broker import PASSWORD, Broker
from PIL import Image
from serving import free_port, side_by_side, write_frames
from support import EDGE_CL, REPOSITORY, digits, photo, write_digits, write_video

from edge_cl import Learner

GUIDES = REPOSITORY / "docs/guides"
PATIENCE = 300
DIGIT_OF = {"apple": 0, "lime": 1, "pear": 2, "mango": 3, "fig": 4}
DIGIT_OF |= {"idle": 0, "busy": 1, "fault": 4, "service": 6}


def picture(label, index):
    return Image.fromarray(digits([DIGIT_OF[label]], index, index + 1)[0][0])


def frame(label, index):
    """One scene, whose display shows the label's code, under changing light and sensor noise."""
    scene, rng = photo().resize((320, 240)), np.random.default_rng([DIGIT_OF[label], index])
    scene.paste(picture(label, 0).resize((80, 80), Image.BICUBIC), (208, 48))
    seen = np.asarray(scene) * rng.uniform(0.7, 1) + rng.normal(0, 2, (240, 320, 3))
    return Image.fromarray(seen.clip(0, 255).astype(np.uint8))


def write_classes(folder, labels, indices, draw=picture):
    for label in labels.split():
        (folder / label).mkdir(parents=True)
        for index in indices:
            draw(label, index).save(folder / label / f"{index}.png")


def shell(script, folder):
    """What the script prints, on either stream. Whatever it leaves running is ended."""
    with subprocess.Popen(
        ["bash", "-euc", script],
        cwd=folder,
        env=os.environ | {"PATH": f"{EDGE_CL.parent}{os.pathsep}{os.environ['PATH']}"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            output = process.communicate(timeout=PATIENCE)[0]
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == 0, script + output
    return output


def follow(guide, folder):
    """What each section's commands print, by its heading."""
    printed = {}
    for section in guide.read_text(encoding="utf-8").split("\n## "):
        if blocks := re.findall(r"```sh\n(.*?)```", section, re.S):
            printed[section.partition("\n")[0]] = shell("".join(blocks), folder)
    return printed


def json_lines(text):
    return [json.loads(line) for line in text.splitlines() if line.startswith("{")]


def accuracies(evaluation):
    rows = re.findall(r"^ *([\d.]+)% +\d+  (\w+)$", evaluation, re.M)
    return {label: float(percent) for percent, label in rows}


def first_model(folder, follow_guide):
    write_classes(folder / "photos", "apple lime pear", range(12))
    write_classes(folder / "test-photos", "apple lime pear", range(12, 17))
    write_classes(folder, "mango", range(5))
    picture("mango", 5).save(folder / "new.jpg", quality=100)
    photo("flower.jpg").save(folder / "cat.jpg")

    printed = follow_guide()

    assert min(accuracies(printed["Test it"]).values()) >= 80
    assert (folder / "confusion.png").is_file()
    assert re.search(r"^new\.jpg\tmango\t\S+\ncat\.jpg\t.*\tunknown$", printed["Add a class"], re.M)
    assert "5 moved from another label" in printed["Correct a label"]
    assert Learner(folder / "shop").status().classes == {"apple": 12, "pear": 12, "mango": 5}
    assert printed["Ask from Python"].startswith("mango ")


def fixed_camera(folder, follow_guide):
    write_classes(folder / "frames", "idle busy", range(15), frame)
    write_classes(folder / "frames", "fault", range(3), frame)
    write_classes(folder / "later", "idle busy fault", range(15, 20), frame)
    frame("fault", 3).save(folder / "now.png")
    frame("service", 0).save(folder / "service.png")
    frame("service", 1).save(folder / "service-2.png")
    photo("flower.jpg").resize((320, 240)).save(folder / "blocked.png")
    write_video(folder / "clip.mp4", frame("busy", 20), zoom=0, size=(320, 240))

    printed = follow_guide()

    by_class = accuracies(printed["Check the rare class"])
    assert min(by_class[label] for label in ("idle", "busy", "fault")) >= 80
    now, blocked = json_lines(printed["Decide when to trust an answer"])
    assert (now["label"], now["unknown"], blocked["unknown"]) == ("fault", False, True)
    lesson, question = json_lines(printed["Answer and learn in one process"])
    assert (lesson["outcome"], question["label"]) == ("learned", "service")
    dropped = {answer["path"]: answer for answer in json_lines(printed["Use a drop folder"])}
    assert dropped["inbox/now.png"]["label"] == "fault"
    assert {answer["label"] for answer in json_lines(printed["Watch the camera"])} == {"busy"}
    status = Learner(folder / "panel").status()
    assert (status.crop, status.classes["service"]) == ("200,40,96,96", 2)


# Stands for the user. A photo's name starts with its label, and the video shows a fig.
EDITOR = """
import csv, sys
rows = list(csv.reader(open(sys.argv[1], encoding="utf-8-sig")))
for row in rows[1:]:
    row[1] = "fig" if "#t=" in row[0] else row[0].split("/")[-1].split("-")[0]
if sys.argv[1] == "round-2.csv":
    slip = next(row for row in reversed(rows) if row[1] == "apple")
    slip[1] = "lime"
csv.writer(open(sys.argv[1], "w", newline="")).writerows(rows)
"""


def unlabelled_photos(folder, follow_guide):
    (folder / "photos").mkdir()
    for label in ("apple", "lime", "pear"):
        for index in range(20):
            picture(label, index).save(folder / f"photos/{label}-{index}.png")
    write_video(folder / "clip.mp4", picture("fig", 0), zoom=0.2)
    (folder / "editor.py").write_text(EDITOR)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EDITOR", "python editor.py")
        printed = follow_guide()

    assert "clip.mp4#t=" in printed["Ask what to label"]
    assert all((folder / f"{name}.png").is_file() for name in ("round-1", "round-2", "doubts"))
    assert re.match(r"photos/apple-\d+\.png\tlime\tapple\t", printed["Find wrong labels"])
    assert "1 moved from another label; 23 already seen" in printed["Find wrong labels"]
    assert "Forgot 1 image." in printed["Take an image back"]
    assert sum(Learner(folder / "shop").status().classes.values()) == 24
    assert len(re.findall(r"^photos/(\w+)-\d+\.png\t\1\t", printed["Label the rest"], re.M)) >= 54


def finding_defects(folder, follow_guide):
    parts.write(folder / "good", parts.parts(range(8)))
    parts.write(folder / "test/good", parts.parts(range(8, 10)))
    parts.write(folder / "test/hole", [parts.flawed(10), parts.flawed(11, at=(60, 100))])
    parts.write(folder / "holes", [parts.flawed(12, at=(100, 80))])
    parts.write(folder / "tiles", parts.parts(range(2), "tile"))
    parts.flawed(13, "scratch").save(folder / "stamped.png")

    printed = follow_guide()

    boxes = re.findall(r"\tunknown\t([\d,]+)$", printed["Inspect"], re.M)
    assert len(boxes) == len(list(folder.glob("maps/*"))) == 3
    assert parts.holds(map(int, boxes[0].split(",")), (170, 50))
    assert "Caught: 100.0% of 2 defects" in printed["Measure it"]
    assert "False alarms: 0.0% of 2 good images\nAUROC: 100.0%" in printed["Measure it"]
    assert "unknown" not in printed["End a false alarm"]
    assert len(re.findall(r"\thole\t\S+\tunknown\t", printed["Name a defect"])) == 2
    assert re.search("^Defects +hole$", printed["Add a product"], re.M)
    assert Learner(folder / "line").status().classes == {"good": 9, "hole": 1, "tile": 2}


def home_assistant(folder, follow_guide):
    def view(door, bins, index=0):
        return side_by_side(picture(door, index), picture(bins, index))

    codes = {"shut": "idle", "open": "busy", "in": "fault", "out": "service"}
    for state, code in codes.items():
        model = "door" if state in ("shut", "open") else "bins"
        (folder / "frames" / model / state).mkdir(parents=True)
        for index in range(8):
            Image.fromarray(view(code, code, index)).save(
                folder / f"frames/{model}/{state}/{index}.png"
            )
    write_frames(folder / "clip.mp4", [view("busy", "fault")] * 45)

    with Broker(folder).running() as broker, pytest.MonkeyPatch.context() as patch:
        patch.setenv("BROKER", broker.url)
        patch.setenv("EDGE_CL_MQTT_PASSWORD", PASSWORD)
        printed = follow_guide()
        retained = broker.retained()

    changes = [(line["model"], line["state"]) for line in json_lines(printed["See the changes"])]
    assert changes == [("door", "open"), ("bins", "in")]
    assert (retained["edge-cl/door/state"], retained["edge-cl/bins/state"]) == ("open", "in")
    assert retained["edge-cl/door/availability"] == "offline"
    sensors = [json.loads(retained[topic]) for topic in retained if topic.endswith("/config")]
    assert {sensor["device"]["name"] for sensor in sensors} == {"door", "bins"}


def till(folder, follow_guide):
    write_classes(folder / "sales", "apple lime pear", range(5))
    picture("pear", 10).save(folder / "scale.jpg", quality=100)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PORT", str(free_port()))
        printed = follow_guide()

    status, *sales, question, slip, mended = json_lines(printed["Start the service"])
    assert status["classes"] == {}
    assert [sale["outcome"] for sale in sales] == ["learned"] * 15
    assert (question["label"], len(question["top"])) == ("pear", 3)
    assert (slip["outcome"], mended["outcome"]) == ("learned", "corrected")
    assert Learner(folder / "shop").status().classes == {"apple": 5, "lime": 5, "pear": 6}


def browser(folder, follow_guide):
    """tests/live/page takes its steps. This holds the guide to the names that the page shows."""
    page = "".join(path.read_text("utf-8") for path in REPOSITORY.glob("edge_cl/live/page/*"))
    named = re.findall(r"\*\*(.+?)\*\*", (GUIDES / "browser.md").read_text("utf-8"))
    assert named
    assert [name for name in named if not re.search(f'[>"]{name}', page)] == []


def device_budget(folder, follow_guide):
    write_classes(folder / "photos", "apple lime", range(12))
    write_classes(folder / "more-photos", "pear", range(12))

    printed = follow_guide()

    small, kiosk = Learner(folder / "small").status(), Learner(folder / "kiosk").status()
    assert (small.method, small.budget["memory"], small.budget["rate"]) == ("frozen", 200e6, 10)
    assert "frozen" in printed["Limit the memory"]
    assert small.classes == {"apple": 12, "lime": 12, "pear": 12}
    assert "smallest that would do" in printed["Ask for too little"]
    assert not (folder / "tiny").exists()
    assert (kiosk.image_size, kiosk.budget["memory"]) == (64, 300e6)
    assert 0 < float(re.search(r"Peak memory +\S+ +(\S+)", printed["Measure it"])[1]) <= 300


def deploy_export(folder, follow_guide):
    write_classes(folder / "photos", "apple lime pear", range(6))
    picture("pear", 10).save(folder / "new.jpg", quality=100)
    (folder / "export").symlink_to(REPOSITORY / "export")

    printed = follow_guide()

    assert "(int8, for cpu)" in printed["Export"]
    assert sorted((folder / "labels.txt").read_text().split()) == ["apple", "lime", "pear"]
    assert printed["Run it on the device"].count("new.jpg\tpear\t") == 2
    assert printed["Call it from your program"].endswith("pear\n")
    assert "(int8, for tensorrt)" in printed["Build for TensorRT"]


def fleet(folder, follow_guide):
    write_classes(folder / "photos-1", "apple lime", range(6))
    write_classes(folder / "photos-2", "lime fig", range(6, 12))
    write_classes(folder, "mango", range(5))
    write_classes(folder / "photos-3", "pear", range(6))

    printed = follow_guide()

    assert "24 images in 3 classes" in printed["Merge them"]
    assert "24 were shared, and count once." in printed["Send it back, and merge again"]
    assert Learner(folder / "to-send").status().buffer["used"] == 0
    merged = Learner(folder / "fleet")
    classes = merged.status().classes
    assert classes == {"apple": 6, "lime": 12, "fig": 6, "mango": 5, "pear": 6}
    answers = merged.predict([picture(label, 12) for label in classes])
    assert [answer.label for answer in answers] == list(classes)


def comparing_methods(folder, follow_guide):
    write_digits(folder / "digits/train", range(4), 0, 120)
    write_digits(folder / "digits/test", range(4), 120, 135)
    (folder / "examples").symlink_to(REPOSITORY / "examples")

    printed = follow_guide()

    rows = json_lines((folder / "results/results.jsonl").read_text())
    assert [row["method"] for row in rows] == ["finetune", "er", "scratch", "frozen"]  # Once each.
    finetune, *others = (row["accuracy_matrix"][-1][0] for row in rows)  # On the first task.
    assert finetune < 0.2 < 0.5 < min(others)
    shown = re.search(r"```python\n(.*?)```", (GUIDES / "comparing-methods.md").read_text(), re.S)
    assert shown[1] in (folder / "examples/nearest_other_class.py").read_text()
    assert "Paired difference" in printed["Try your own retrieval"]
    (own,) = json_lines(printed["Try your own recipe"])
    assert own["recipe"]["loss"]["kind"] == "Asymmetric"


@pytest.mark.parametrize("guide", sorted(GUIDES.glob("*.md")), ids=lambda guide: guide.stem)
def test_a_guide_tells_the_truth(guide, tmp_path):
    """Each guide needs a function of its name above, which makes its files and checks its story."""
    story = globals()[guide.stem.replace("-", "_")]
    story(tmp_path, lambda: follow(guide, tmp_path))
