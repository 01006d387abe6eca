"""`--mqtt`: each model's state on a broker, where Home Assistant discovers it as a sensor."""

import hashlib
import json
import logging
import os
import re
import ssl
import sys
import threading
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote, urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from edge_cl.budget.memory_model import MB
from edge_cl.errors import EdgeCLError
from edge_cl.live.changes import State
from edge_cl.live.served import Listener, ServedModel

if TYPE_CHECKING:
    from edge_cl.live.camera import Camera

PASSWORD_VARIABLE = "EDGE_CL_MQTT_PASSWORD"
PORTS = {"mqtt": 1883, "mqtts": 8883}
USUAL_PREFIX, DISCOVERY_PREFIX = "edge-cl", "homeassistant"
KEEPALIVE_SECONDS, LONGEST_RETRY_SECONDS = 20, 10
LEAVES = ("state", "confidence", "attributes", "availability")
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Broker:
    host: str
    port: int
    prefix: str
    user: str | None
    password: str | None = field(repr=False)
    tls: ssl.SSLContext | None

    @classmethod
    def at(cls, url: str, authority: str | os.PathLike[str] | None) -> "Broker":
        """No error repeats the URL, since it may hold a password."""
        try:
            parts = urlsplit(url)
            if not parts.hostname or re.search("[@?#+]", url.partition(parts.netloc)[2]):
                raise ValueError
            port = parts.port or PORTS[parts.scheme]
            is_secure = PORTS[parts.scheme] == PORTS["mqtts"]
            parts.hostname.encode("idna")
        except (ValueError, KeyError):
            raise EdgeCLError(
                "--mqtt takes mqtt://[USER@]HOST[:PORT][/PREFIX], or mqtts:// for TLS. Put the "
                f"password in {PASSWORD_VARIABLE}."
            ) from None
        if authority and not is_secure:
            raise EdgeCLError("--mqtt-ca is for TLS. Start the broker's address with mqtts://.")
        try:
            tls = ssl.create_default_context(cafile=authority) if is_secure else None
        except OSError as error:
            raise EdgeCLError(f"Cannot read certificates from {authority}: {error}") from error
        password = unquote(parts.password or "") or os.environ.get(PASSWORD_VARIABLE)
        user = unquote(parts.username) if parts.username else None
        return cls(parts.hostname, port, parts.path.strip("/") or USUAL_PREFIX, user, password, tls)


class Publisher(Listener):
    """A connection has one last will, so each model gets its own."""

    BYTES = 10 * MB

    def __init__(
        self, url: str, authority: str | os.PathLike[str] | None, camera: "Camera | None"
    ) -> None:
        self._broker, self._camera = Broker.at(url, authority), camera
        self._sensors: dict[ServedModel, _Sensor] = {}
        if camera:
            camera.on_lost_or_found = self._publish_all

    def on_named(self, served: ServedModel) -> None:
        self._sensors[served] = _Sensor(self._broker, served, self._camera)

    def on_unnamed(self, served: ServedModel) -> None:
        self._sensors.pop(served).close(withdrawing=True)

    def on_change(self, served: ServedModel, state: State) -> None:
        if sensor := self._sensors.get(served):
            sensor.publish()

    def close(self) -> None:
        while self._sensors:
            self._sensors.popitem()[1].close(withdrawing=False)

    def _publish_all(self) -> None:
        for sensor in list(self._sensors.values()):
            sensor.publish()


class _Sensor:
    """Nothing is queued while the broker is away. Each new connection gets all of it afresh."""

    def __init__(self, broker: Broker, served: ServedModel, camera: "Camera | None") -> None:
        self._broker, self._served, self._camera, self._name = broker, served, camera, served.name
        # Escaped, a name can neither add a level to a topic nor act as a wildcard.
        level = "".join(c if c.isalnum() else quote(c, safe="") for c in self._name)
        self._topics = {leaf: f"{broker.prefix}/{level}/{leaf}" for leaf in LEAVES}
        self._id = "edge_cl_" + hashlib.sha256(self._topics["state"].encode()).hexdigest()[:12]
        self._publishing, self._is_closed, self._has_warned = threading.Lock(), False, False
        # Under the same id, a restarted process ends the old connection before it says "online".
        self._client = client = Client(CallbackAPIVersion.VERSION2, self._id)
        if broker.user:
            client.username_pw_set(broker.user, broker.password)
        if broker.tls:
            client.tls_set_context(broker.tls)
        client.will_set(self._topics["availability"], "offline", qos=1, retain=True)
        client.reconnect_delay_set(max_delay=LONGEST_RETRY_SECONDS)
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_connect_fail = self._on_connect_fail
        client.connect_async(broker.host, broker.port, KEEPALIVE_SECONDS)
        client.loop_start()

    def publish(self) -> None:
        with self._publishing:
            if self._is_closed:
                return
            if state := self._served.tracker.state:
                self._send(self._topics["attributes"], json.dumps(asdict(state)))
                self._send(self._topics["confidence"], f"{state.confidence:.4f}")
                self._send(self._topics["state"], state.state)
            is_blind = self._camera and self._camera.is_lost
            self._send(self._topics["availability"], "offline" if is_blind else "online")

    def close(self, *, withdrawing: bool) -> None:
        """`withdrawing` takes the sensor out of Home Assistant, and its state off the broker."""
        with self._publishing:
            self._is_closed = True
            if withdrawing:
                for topic in (*self._discovery(), *self._topics.values()):
                    self._send(topic, "")
            else:
                self._send(self._topics["availability"], "offline")
        self._client.disconnect()
        self._client.loop_stop()

    def _send(self, topic: str, payload: str) -> None:
        if self._client.is_connected():
            self._client.publish(topic, payload.encode(), retain=True)

    def _discovery(self) -> dict[str, dict[str, Any]]:
        device = {"identifiers": [self._id], "name": self._name, "model": "edge-cl"}
        own: dict[str, dict[str, Any]] = {
            # An entity with no name takes its device's.
            "state": {"name": None, "json_attributes_topic": self._topics["attributes"]},
            "confidence": {
                "name": "Confidence",
                "value_template": "{{ (value | float * 100) | round }}",
                "unit_of_measurement": "%",
                "entity_category": "diagnostic",
            },
        }
        return {
            f"{DISCOVERY_PREFIX}/sensor/{self._id}/{leaf}/config": settings
            | {
                "unique_id": f"{self._id}_{leaf}",
                "state_topic": self._topics[leaf],
                "availability_topic": self._topics["availability"],
                "device": device,
            }
            for leaf, settings in own.items()
        }

    def _on_connect(self, _client: Client, _data: Any, _flags: Any, reason: Any, _: Any) -> None:
        if reason.is_failure:
            self._warn(f"{reason}. Check the user, and the password in {PASSWORD_VARIABLE}")
            return
        log.info("Publishing %s to %s.", self._topics["state"], self._broker.host)
        self._has_warned = False
        for topic, settings in self._discovery().items():
            self._send(topic, json.dumps(settings))
        self.publish()

    def _on_connect_fail(self, *_: Any) -> None:
        self._warn(str(sys.exc_info()[1]))  # paho calls this while it handles the error.

    def _on_disconnect(self, *_: Any) -> None:
        self._warn("it closed the connection")

    def _warn(self, problem: str) -> None:
        if not (self._has_warned or self._is_closed):
            where = f"{self._broker.host}:{self._broker.port}"
            log.warning("Cannot reach the MQTT broker at %s: %s. Trying again.", where, problem)
        self._has_warned = True
