"""`--mqtt`, against Mosquitto."""

import json
import os

import pytest
from broker import PASSWORD, Broker
from serving import certificate, digit, eventually, side_by_side, write_frames

from edge_cl import Learner
from edge_cl.live import mqtt

STATE, AVAILABILITY = "edge-cl/frozen/state", "edge-cl/frozen/availability"


@pytest.fixture(autouse=True)
def password(monkeypatch):
    monkeypatch.setenv("EDGE_CL_MQTT_PASSWORD", PASSWORD)
    monkeypatch.setattr(mqtt, "LONGEST_RETRY_SECONDS", 1)


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path).running() as running:
        yield running


def test_a_sensor_is_discovered_and_a_kill_leaves_it_offline(start, frozen, train, broker):
    running = start(frozen, "--mqtt", broker.url)
    for _ in range(3):
        answer = running.send({"path": str(next(train.glob("2/*")))})
    found = broker.awaits({STATE: "2", AVAILABILITY: "online"})
    assert float(found["edge-cl/frozen/confidence"]) == pytest.approx(
        answer["confidence"], abs=1e-3
    )
    sensors = [
        json.loads(found[topic]) for topic in found if topic.startswith("homeassistant/sensor/")
    ]
    assert {sensor["state_topic"] for sensor in sensors} == {STATE, "edge-cl/frozen/confidence"}
    assert len({sensor["unique_id"] for sensor in sensors}) == 2
    for sensor in sensors:
        assert (sensor["availability_topic"], sensor["device"]["name"]) == (AVAILABILITY, "frozen")
        if topic := sensor.get("json_attributes_topic"):
            assert json.loads(found[topic])["label"] == "2"
    running.kill()
    broker.awaits({STATE: "2", AVAILABILITY: "offline"})


def test_a_broker_that_is_down_or_restarts_stops_nothing(frozen, tmp_path):
    broker = Broker(tmp_path)
    with Learner(frozen).run(mqtt=broker.url, hold=1) as live:
        for number in (7, 4):
            for index in range(4):
                live.learn(digit(number, index), number)
            assert live.predict(digit(number))["label"] == str(number)
            with broker.running():
                found = broker.awaits({STATE: str(number), AVAILABILITY: "online"})
                assert sum(topic.endswith("/config") for topic in found) == 2


def test_names_and_labels_stay_text_and_a_removed_region_leaves_nothing(frozen, broker):
    with Learner(frozen).run(mqtt=f"{broker.url}/shop/1", hold=1) as live:
        region = live.models.add_region("a/+#")
        live.learn(digit(1), "x/# {{ y }}", model=region.name)
        live.predict(digit(1), model=region.name)
        broker.awaits({"shop/1/a%2F%2B%23/state": "x/# {{ y }}"})
        live.models.change_region(region, "Tür", None)
        broker.awaits({"shop/1/a%2F%2B%23/state": None, "shop/1/Tür/state": "x/# {{ y }}"})
        live.models.remove_region(region)
    found = broker.awaits({"shop/1/frozen/availability": "offline", "shop/1/Tür/state": None})
    assert len(found) == 3


def test_a_lost_camera_makes_its_sensors_unavailable(frozen, broker, tmp_path):
    os.mkfifo(pipe := tmp_path / "camera")
    clip = write_frames(tmp_path / "clip.ts", [side_by_side(digit(0))] * 5)
    with Learner(frozen).run(mqtt=broker.url, camera=pipe):
        broker.awaits({AVAILABILITY: "online"})
        pipe.write_bytes(clip.read_bytes())
        broker.awaits({AVAILABILITY: "offline"})


def test_tls_checks_the_broker_and_a_refusal_is_explained(frozen, tmp_path, caplog, monkeypatch):
    cert, key = certificate(tmp_path)
    with Broker(tmp_path, (cert, key)).running() as broker:
        with Learner(frozen).run(mqtt=broker.url):
            eventually(lambda: "certificate verify failed" in caplog.text)
        assert not broker.retained()
        with Learner(frozen).run(mqtt=broker.url, mqtt_ca=cert):
            broker.awaits({AVAILABILITY: "online"})
        monkeypatch.setenv("EDGE_CL_MQTT_PASSWORD", "mistaken")
        with Learner(frozen).run(mqtt=broker.url, mqtt_ca=cert):
            eventually(lambda: "Not authorized" in caplog.text)
    assert PASSWORD not in caplog.text and "mistaken" not in caplog.text
