"""A model that inspects, behind each way into `run`."""

import io
import json
import queue
import shutil

import numpy as np
import pytest
from parts import HEIGHT, LIGHT, WIDTH, flawed, holds, part, parts, write
from serving import PATIENCE, eventually, png, served, write_frames

from edge_cl import EdgeCLError, Learner
from edge_cl.model import clock

AT = 170, 50


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inspecting") / "line"
    Learner(folder, **LIGHT).learn(parts(range(12)))
    return folder


@pytest.fixture
def line(taught, tmp_path):
    return Learner(shutil.copytree(taught, tmp_path / "line"))


def test_http_shows_where_a_defect_is_and_teaches_it_from_the_queue(line):
    with served(line) as client:
        answer = client.ask("POST", "/predict", png(flawed(100, at=AT)), heatmap=True)
        assert answer["unknown"] and holds(answer["box"], AT)
        assert answer["heatmap"]["region"] == [0, 0, WIDTH, HEIGHT]
        assert np.max(answer["heatmap"]["cells"]) > 1
        ((frame,),) = [group["frames"] for group in client.ask("GET", "/queue")["groups"]]
        client.ask(
            "POST", "/queue/label", {"frames": [frame["id"]], "label": "hole", "defect": True}
        )
        client.ask("POST", "/learn", png(flawed(101, "scratch")), label="scratch", defect=1)
        answer = client.ask("POST", "/predict", png(flawed(102, at=(60, 100))))
        assert (answer["label"], answer["unknown"], "heatmap" in answer) == ("hole", True, False)
        assert client.ask("GET", "/status")["defects"] == ["hole", "scratch"]

        client.ask("POST", "/learn", png(part(0, "dots")), label="dots")
        for label in ("dots", "good"):
            _, error = client.refusal("POST", "/learn", png(flawed(9)), label=label, defect=True)
            assert "is a good part" in error
        assert client.ask("POST", "/regions", name="edge", inspect=True)["inspect"]
    with line.run() as live:
        assert live.status(model="edge").method == "inspect"


def test_a_line_a_handed_command_and_a_drop_folder_mark_defects(line, tmp_path):
    write(tmp_path / "inbox/tear", [flawed(3)])
    (path,) = write(tmp_path / "one", [flawed(1)]).iterdir()
    lines = [{"label": "hole", "defect": True}, {"defect": True}, {"heatmap": 1}, {"heatmap": True}]
    stream = io.BytesIO(
        "".join(json.dumps(each | {"path": str(path)}) + "\n" for each in lines).encode()
    )
    with line.run() as live:
        lesson, unnamed, mistyped, question = live.answer_lines(stream)
        assert (lesson["outcome"], question["label"], "heatmap" in question) == (
            "learned",
            "hole",
            True,
        )
        assert "needs a" in unnamed["error"] and "true or false" in mistyped["error"]
        Learner(line.path).learn(flawed(2, "scratch"), "scratch", defect=True)
    answers = queue.Queue()
    with line.run(watch=tmp_path / "inbox", defect=True, on_answer=answers.put):
        assert answers.get(timeout=PATIENCE)["taught"] == "tear"
    assert line.status().defects == ["hole", "scratch", "tear"]


def test_a_plain_model_takes_no_defect(frozen):
    with Learner(frozen).run() as live, pytest.raises(EdgeCLError, match="--inspect"):
        live.learn(part(0), "hole", defect=True)
    with pytest.raises(EdgeCLError, match="--inspect"), Learner(frozen).run(defect=True):
        pass


def test_the_camera_s_answer_changes_while_its_defect_is_taught(line, tmp_path, monkeypatch):
    monkeypatch.setattr(clock, "FIRST_LIVE_COMMIT_SECONDS", 1e3)  # A save would solve too.
    clip = write_frames(tmp_path / "clip.mp4", [np.asarray(flawed(100))])
    with served(line, camera=clip) as client:

        def shown():
            return client.ask("GET", "/live")["models"][0]["answer"]

        assert holds(eventually(shown)["box"], AT) and shown()["heatmap"]
        client.ask("POST", "/teach", label="hole", defect=True, seconds=1000)
        eventually(lambda: shown()["label"] == "hole")


def test_a_region_can_be_added_before_the_first_good_part(tmp_path):
    with Learner(tmp_path / "new", **LIGHT).run() as live:
        region = live.models.add_region("edge", inspect=True)
        assert region.model.backbone is live.models.first.model.backbone
