"""The frames that wait in memory for a label."""

import io

import numpy as np
import pytest
from PIL import Image
from serving import digit, png, served
from support import SIZE, digits, photo

from edge_cl import Learner
from edge_cl.live.web import recent


@pytest.fixture
def empty(tmp_path):
    return Learner(tmp_path / "new", method="frozen", image_size=SIZE)


def scene(name, seed):
    light = np.random.default_rng(seed).uniform(0.9, 1)
    return png((np.asarray(photo(name).resize((128, 64))) * light).astype(np.uint8))


def familiar(model, number):
    """Images that it has not learnt, and answers rightly."""
    images = digits([number], 40, 60)[0]
    answers = zip(images, Learner(model).predict(images), strict=True)
    return [
        image for image, answer in answers if (answer.label, answer.unknown) == (str(number), False)
    ]


def groups(client):
    return [group["frames"] for group in client.ask("GET", "/queue")["groups"]]


def waiting(client):
    return [frame for group in groups(client) for frame in group]


def test_photos_are_grouped_labelled_but_for_one_and_corrected(empty, tmp_path):
    with served(empty) as client:
        for seed in range(12):
            for name in ("china.jpg", "flower.jpg"):
                client.ask("POST", "/queue", scene(name, seed), name=name)
        found = groups(client)
        assert sum(map(len, found)) == 24 and len(found) <= 8
        assert all(len({frame["name"] for frame in group}) == 1 for group in found)
        assert found[0][0]["name"] != found[1][0]["name"]  # One of each kind comes first.
        thumbnail = client.call("GET", "/thumbnail", id=found[0][0]["id"])
        assert Image.open(io.BytesIO(thumbnail.content)).size == (SIZE, SIZE // 2)

        ids = {name: [] for name in ("china.jpg", "flower.jpg")}
        for frame in waiting(client):
            ids[frame["name"]].append(frame["id"])
        left_out = ids["china.jpg"].pop()
        for name, frames in ids.items():
            report = client.ask("POST", "/queue/label", {"frames": [*frames, 999], "label": name})
            assert (report["learned"], report["gone"]) == (len(frames), 1)
        (left,) = waiting(client)
        assert (left["id"], left["guess"]) == (left_out, "china.jpg")

        newest = client.ask("GET", "/taught")["frames"][0]
        report = client.ask("POST", "/queue/label", {"frames": [newest["id"]], "label": "dahlia"})
        assert (newest["label"], report["corrected"]) == ("flower.jpg", 1)
        assert client.ask("POST", "/queue/dismiss", {"frames": [left_out]}) == {"dismissed": 1}
        assert client.refusal("GET", "/thumbnail", id=left_out)[0] == 404
        assert client.ask("POST", "/queue", scene("flower.jpg", 3))["label"]
    assert empty.status().classes == {"china.jpg": 11, "flower.jpg": 11, "dahlia": 1}
    (tmp_path / "a.png").write_bytes(scene("flower.jpg", 3))
    assert empty.learn(tmp_path / "a.png", "rose").corrected == 1  # It was learnt as that file.


def test_undone_frames_come_back(frozen):
    with served(Learner(frozen)) as client:
        frame = client.ask("POST", "/queue", png(digit(7)))
        client.ask("POST", "/queue/label", {"frames": [frame["id"]], "label": "7"})
        assert not waiting(client)
        client.ask("POST", "/undo")
        assert [each["id"] for each in waiting(client)] == [frame["id"]]


def test_only_unknown_unsure_and_changed_answers_come_in(frozen, monkeypatch):
    monkeypatch.setattr(recent, "GAP_SECONDS", 0)
    monkeypatch.setattr(recent, "SURE_FROM", 0)
    zeros, threes = familiar(frozen, 0), familiar(frozen, 3)
    with served(Learner(frozen)) as client:
        for image in (*zeros[:2], *threes[:2], photo()):
            client.ask("POST", "/predict", png(image))
        monkeypatch.setattr(recent, "SURE_FROM", 2)
        for image in zeros[2:4]:
            client.ask("POST", "/predict", png(image))
        frames = sorted(waiting(client), key=lambda frame: frame["id"])
    assert [(frame["reason"], frame["guess"]) for frame in frames] == [
        ("changed", "3"), ("unknown", None), ("changed", "0"), ("unsure", "0"),
    ]  # fmt: skip


def test_it_is_bounded_and_keeps_the_rare_frame_and_every_added_photo(empty, monkeypatch):
    monkeypatch.setattr(recent, "GAP_SECONDS", 0)
    monkeypatch.setattr(recent, "LEAST_BYTES", 300_000)
    monkeypatch.setattr(recent, "MOST_BYTES", 300_000)
    with served(empty) as client:
        room = client.ask("GET", "/queue")["room"]
        for seed in range(40):
            client.call("POST", "/predict", scene("flower.jpg" if seed == 3 else "china.jpg", seed))
        added = [client.call("POST", "/queue", png(digit(1, n))) for n in range(2 * room)]
        assert added[-1].status_code == 409
        assert room <= sum(response.ok for response in added) < 2 * room
        frames = waiting(client)
        kept = {frame["id"] for frame in frames}
        assert len(frames) * 3 * SIZE**2 < 300_000
        assert kept >= {4, *(response.json()["id"] for response in added if response.ok)}


def test_guesses_follow_a_network_that_is_trained_meanwhile(tmp_path):
    with served(Learner(tmp_path / "new", method="er", image_size=32)) as client:
        client.ask("POST", "/queue", png(digit(1, 50)))
        client.teach([0, 1], 3)
        client.ask("POST", "/queue", png(digit(0, 50)))
        client.teach([2], 3)
        for frame in sorted(waiting(client), key=lambda frame: frame["id"]):
            answer = client.live.predict(digit(int(frame["id"] == 1), 50))
            expected = None if answer["unknown"] else pytest.approx(answer["confidence"], abs=1e-4)
            assert frame["confidence"] == expected
