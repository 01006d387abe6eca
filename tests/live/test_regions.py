"""Several models on one camera, and the regions that the page makes."""

import base64
import re
import shutil
from pathlib import Path

import psutil
import pytest
from serving import Client, digit, png, served, side_by_side, write_frames
from support import SIZE, digits

from edge_cl import EdgeCLError, Learner
from edge_cl.errors import BudgetError

LEFT, RIGHT = "0,0,0.5,1", "0.5,0,0.5,1"


def pair(left, right, index=0):
    return side_by_side(digit(left, index), digit(right, index))


@pytest.fixture(scope="module")
def halves(tmp_path_factory):
    folder = tmp_path_factory.mktemp("halves")
    frames = [pair(first, 1 - first, index) for first in (0, 1) for index in range(8)]
    for name, crop, order in (("door", LEFT, "01"), ("bins", RIGHT, "10")):
        learner = Learner(folder / name, method="frozen", image_size=SIZE, crop=crop)
        learner.learn(frames, [label for label in order for _ in range(8)])
    return folder


@pytest.fixture
def door(halves, tmp_path):
    return shutil.copytree(halves, tmp_path / "models") / "door"


def regions(client):
    models = client.ask("GET", "/live")["models"]
    return {model["name"]: (model["crop"], model["classes"]) for model in models}


def test_one_camera_answers_for_each_region(start, door, tmp_path):
    clip = write_frames(tmp_path / "clip.mp4", [pair(1, 0)] * 20)
    running = start(door, door.with_name("bins"), "--camera", clip)
    first, second = running.next(), running.next()
    assert [(each["model"], each["label"]) for each in (first, second)] == [
        ("door", "1"),
        ("bins", "0"),
    ]
    assert first["path"] == second["path"]
    assert running.process.wait() == 0


def test_requests_name_their_model_and_the_backbone_is_shared(door):
    with served(Learner(door), others=[door.with_name("bins")]) as client:
        live, frame = client.live, pair(0, 1)
        assert "'door', 'bins'" in client.refusal("POST", "/predict", png(frame))[1]
        answer = client.ask("POST", "/predict", png(frame), model="bins")
        assert (answer["model"], answer["label"]) == ("bins", "1")
        assert live.learn(pair(7, 7), "7", model="door")["model"] == "door"
        assert ["7" in live.status(model=name).classes for name in ("door", "bins")] == [
            True,
            False,
        ]
        with pytest.raises(EdgeCLError, match="no model 'gate'"):
            live.predict(frame, model="gate")
        client.ask("POST", "/regions", name="gate", crop=LEFT)
        assert len({served.model.backbone for served in live.models}) == 1


def test_regions_outlast_a_kill_with_or_without_a_lesson(start, tmp_path):
    arguments = tmp_path / "home", "--method", "frozen", "--image-size", SIZE, "--http", 0
    running = start(*arguments)
    client = Client(running.url)
    client.ask("PATCH", "/regions", name="Front door", crop=LEFT)
    for name in ("../bins/#1", "bins 1", "gone"):
        client.ask("POST", "/regions", name=name, crop=RIGHT)
    client.ask("POST", "/learn", png(pair(0, 1)), label="full", model="bins 1")
    client.ask("POST", "/learn", png(pair(0, 1)), label="secret", model="gone")
    client.ask("DELETE", "/regions", model="gone")
    assert "already" in client.refusal("POST", "/regions", name="front DOOR")[1]
    assert "no region" in client.refusal("POST", "/regions", name="x", crop="0,0,0,1")[1]
    assert "command line" in client.refusal("DELETE", "/regions")[1]
    running.kill()

    with served(Learner(tmp_path / "home", method="frozen", image_size=SIZE)) as client:
        assert regions(client) == {
            "Front door": (LEFT, {}), "../bins/#1": (RIGHT, {}), "bins 1": (RIGHT, {"full": 1}),
        }  # fmt: skip
        assert client.ask("POST", "/learn", png(pair(0, 1)), label="shut")["model"] == "Front door"
        assert client.ask("GET", "/status", model="home")["classes"] == {"shut": 1}
    assert [path.name for path in tmp_path.iterdir()] == ["home"]
    assert {path.name for path in (tmp_path / "home/regions").iterdir()} == {"bins-1", "bins-1-2"}
    assert Learner(tmp_path / "home").status().crop == LEFT
    assert Learner(tmp_path / "home/regions/bins-1-2").status().crop == RIGHT


def test_a_moved_region_keeps_what_it_learnt_and_undo_leaves_it_there(door):
    known = png(pair(0, 1, 20))
    with served(Learner(door)) as client:
        client.ask("POST", "/learn", known, label="0")
        client.ask("PATCH", "/regions", crop=RIGHT)
        assert client.ask("POST", "/predict", png(pair(0, 1)))["label"] == "1"
        # Through the new region the file is another image, so it corrects nothing.
        assert client.ask("POST", "/learn", known, label="1")["outcome"] == "learned"
        client.ask("POST", "/undo")
    assert Learner(door).status().crop == RIGHT
    assert Learner(door).predict(pair(0, 1))[0].label == "1"
    with served(Learner(door, crop=RIGHT)) as client:
        assert "without --crop" in client.refusal("PATCH", "/regions", crop=LEFT)[1]


def test_a_link_among_the_regions_is_not_followed(door):
    (door / "regions").mkdir()
    (door / "regions/bins").symlink_to(door.with_name("bins"))
    with Learner(door).run() as live:
        assert [served.name for served in live.models] == ["door"]


def test_regions_fill_one_budget_and_no_more(start, door):
    with pytest.raises(BudgetError) as refused, Learner(door, memory="100MB").run(http=0):
        pass
    budget = int(re.search(r"--memory (\d+)MB", str(refused.value))[1]) + 90
    running = start(door, "--memory", f"{budget}MB", "--http", 0)
    client = Client(running.url)
    for name in "abcdefghijkl":
        if not (response := client.call("POST", "/regions", name=name)).ok:
            break
        client.teach([0, 1], 2, model=name)
        client.ask("POST", "/save", model=name)
    assert "--memory" in response.json()["error"]
    assert not (door / "regions" / name).exists()
    assert client.ask("GET", "/live")["memory"]["limit"] == budget * 10**6
    assert name > "b"
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{running.process.pid}/status").read_text())[1]
    assert int(peak) * 1024 <= budget * 10**6


def test_the_budget_that_a_refusal_names_holds_them_all(door):
    others = [door.with_name("bins"), shutil.copytree(door, door.with_name("gate"))]
    with pytest.raises(BudgetError) as refused, Learner(door, memory="150MB").run(others=others):
        pass
    named = re.search(r"--memory (\d+MB)", str(refused.value))[1]
    with Learner(door, memory=named).run(others=others) as live:
        assert live.predict(pair(1, 0), model="gate")["label"] == "1"


def test_a_further_frozen_model_costs_under_30_megabytes(start, tmp_path):
    Learner(tmp_path / "0", method="frozen", image_size=224).learn(*digits([0, 1], 0, 2))
    models = [tmp_path / "0", *(shutil.copytree(tmp_path / "0", tmp_path / name) for name in "12")]
    resident = []
    for served_models in (models[:1], models):
        running = start(*served_models)
        for model in served_models:
            image = base64.b64encode(png(digit(2, len(resident)))).decode()
            assert running.send({"model": model.name, "bytes": image, "label": 2, "save": True})[
                "saved"
            ]
        resident.append(psutil.Process(running.process.pid).memory_info().rss)
        running.stop()
    assert (resident[1] - resident[0]) / 2 < 30e6


def test_a_region_that_was_only_drawn_holds_for_a_first_lesson_by_command(tmp_path):
    learner = Learner(tmp_path / "new", method="frozen", image_size=SIZE)
    with served(learner) as client:
        client.ask("PATCH", "/regions", crop=LEFT)
    learner.learn(pair(0, 1), "shut")
    assert learner.status().crop == LEFT
