"""The verbs of `run --http`, as a program uses them."""

import io
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import numpy as np
import onnxruntime
import pytest
from PIL import Image
from serving import Client, digit, eventually, png, served, side_by_side, write_frames
from support import SIZE, digits, photo, run_python, square

from edge_cl import Learner


def test_it_starts_from_nothing_and_outlasts_its_input_and_a_kill(start, tmp_path):
    model = tmp_path / "new"
    running = start(model, "--method", "frozen", "--image-size", SIZE, "--http", 0)
    running.process.stdin.close()
    client = Client(running.url)
    assert running.url.startswith("http://127.0.0.1:")
    assert client.ask("GET", "/status")["classes"] == {}
    assert client.refusal("POST", "/predict", png(digit(0)))[0] == 409
    client.teach([0, 1], 3)
    assert client.ask("GET", "/status")["classes"] == {"0": 3, "1": 3}
    (tmp_path / "a.png").write_bytes(png(digit(1, 9)))
    curl = ["curl", "-s", "--noproxy", "*", "--data-binary", "@a.png", f"{running.url}/predict"]
    assert json.loads(subprocess.check_output(curl, cwd=tmp_path))["label"] == "1"
    client.teach([2], 2)
    running.kill()
    assert Learner(model).status().classes == {"0": 3, "1": 3, "2": 2}


def test_it_gives_the_answers_and_the_status_of_the_commands(frozen):
    learner, image = Learner(frozen), png(digit(2, 40))
    with served(learner) as client:
        answer = client.ask("POST", "/predict", image, top=2)
        assert answer == client.live.predict(image, 2) | {"path": "<bytes>"}
        assert (answer["label"], len(answer["top"])) == ("2", 2)
        assert client.ask("GET", "/status") == asdict(learner.status())
        outcomes = [client.ask("POST", "/learn", image, label=n)["outcome"] for n in (2, 2, 3)]
        assert outcomes == ["learned", "already_seen", "corrected"]
        assert client.ask("GET", "/status")["classes"] == {"0": 30, "1": 30, "2": 30, "3": 31}


def test_eight_clients_at_once_lose_no_lesson(frozen):
    def teach(number):
        with Client(first.url) as client:
            for image in digits([number], 60, 80)[0]:
                assert client.ask("POST", "/learn", png(image), label=f"n{number}")["taught"]

    with served(Learner(frozen)) as first, ThreadPoolExecutor(8) as clients:
        list(clients.map(teach, range(8)))
    assert {f"n{number}": 20 for number in range(8)}.items() < Learner(
        frozen
    ).status().classes.items()


def test_classes_are_edited_and_each_step_is_undone_alone(frozen):
    with served(Learner(frozen)) as client:
        for number in (5, 6):
            client.teach([number], 3)
            assert client.ask("POST", "/save", end_step=True)["saved"] == 120 + 3 * (number - 4)
        assert client.ask("POST", "/undo")["images"] == 123
        assert client.ask("POST", "/predict", png(digit(6)))["label"] != "6"
        assert client.ask("POST", "/rename", old="5", new="five")["images"] == 3
        assert client.ask("POST", "/predict", png(digit(5)))["label"] == "five"
        assert client.ask("POST", "/forget", label="five") == {"label": "five", "images": 3}
        assert client.ask("GET", "/taught")["frames"] == []
        assert "no class 'five'" in client.refusal("POST", "/forget", label="five")[1]
        assert sorted(client.ask("GET", "/status")["classes"]) == ["0", "1", "2", "3"]


def test_a_command_is_solved_once(frozen, monkeypatch):
    with Learner(frozen).run() as live:
        model, solves = live.models.first.model, []
        monkeypatch.setattr(model, "solve", lambda solve=model.solve: solves.append(1) or solve())
        Learner(frozen).rename("1", "one")
        assert (live.predict(digit(1))["label"], len(solves)) == ("one", 1)


@pytest.mark.parametrize("label", ["null", 'a/b+#"<b>&c=d', "Äpfel 🍎", "0"])
def test_a_label_stays_text(tmp_path, label):
    with served(Learner(tmp_path / "new", method="frozen", image_size=SIZE)) as client:
        assert client.ask("POST", "/learn", png(digit(0)), label=label)["taught"] == label
        assert client.ask("GET", "/status")["classes"] == {label: 1}


def test_the_export_has_every_lesson_and_its_name_stays_in_its_header(frozen):
    with served(Learner(frozen)) as client:
        client.teach([7])
        client.ask("PATCH", "/regions", name='tür"; x=\r\ny')
        response = client.call("GET", "/export", precision="fp32")
    assert response.headers["content-disposition"].endswith("''t%C3%BCr%22%3B%20x%3D%20y.onnx")
    session = onnxruntime.InferenceSession(response.content)
    image = square(Image.fromarray(digit(7)), SIZE)[None]
    assert session.run(["probabilities"], {"image": image})[0].argmax() == 4


def test_the_camera_is_shown_and_taught_and_a_video_loops(tmp_path):
    rng, scene = np.random.default_rng(0), np.asarray(photo().resize((128, 64)))
    frames = [(scene * rng.uniform(0.8, 1)).astype(np.uint8) for _ in range(5)]
    learner = Learner(tmp_path / "new", method="frozen", image_size=SIZE)
    learner.learn(side_by_side(digit(0), digit(1)), "digits")

    def shown():
        return client.ask("GET", "/live")["models"][0]

    with served(learner, camera=write_frames(tmp_path / "clip.mp4", frames), fps=10) as client:
        before = eventually(
            lambda: (view := client.ask("GET", "/live"))["camera"]["frame"] and view
        )
        assert client.ask("GET", "/live", after=before["tick"])["tick"] != before["tick"]
        assert Image.open(io.BytesIO(client.call("GET", "/frame").content)).size == (128, 64)
        client.ask("POST", "/teach", label="temple", seconds=1000)
        eventually(lambda: (shown()["answer"] or {}).get("label") == "temple")
        assert shown()["teaching"] == "temple"
        client.ask("POST", "/teach")
        assert shown()["teaching"] is None
        eventually(lambda: client.ask("GET", "/live")["camera"]["frame"] > 2 * len(frames))
        client.ask("POST", "/save")
        assert shown()["saved"]


def test_run_alone_imports_no_server_and_no_broker_client(frozen):
    code = """
import sys
from edge_cl.cli.main import main
main(["run", sys.argv[1], "--changes"], standalone_mode=False)
heavy = "starlette", "uvicorn", "msgspec", "paho", "torch", "edge_cl.live.web", "edge_cl.live.mqtt"
print([name for name in heavy if name in sys.modules])
"""
    assert run_python(code, frozen, input="") == "[]\n"
