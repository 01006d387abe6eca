"""A client for `run --http`, and a camera that shows what a test tells it to."""

import io
import socket
import subprocess
import time
from contextlib import contextmanager

import av
import numpy as np
import requests
from PIL import Image
from support import digits

PATIENCE = 30


class Client(requests.Session):
    def __init__(self, url, token=None):
        super().__init__()
        self.url, self.trust_env = url, False
        if token:
            self.headers["Authorization"] = f"Bearer {token}"

    def call(self, method, route, body=None, headers=None, **query):
        content = {"json" if isinstance(body, dict) else "data": body}
        return self.request(
            method, self.url + route, query, headers=headers, timeout=PATIENCE, **content
        )

    def ask(self, method, route, body=None, **query):
        """The JSON of a request that must succeed."""
        response = self.call(method, route, body, **query)
        assert response.status_code == 200, response.text
        return response.json()

    def refusal(self, method, route, body=None, headers=None, **query):
        response = self.call(method, route, body, headers, **query)
        return response.status_code, response.json()["error"]

    def teach(self, classes, count=5, **query):
        for image, label in zip(*digits(classes, 0, count), strict=True):
            self.ask("POST", "/learn", png(image), label=label, **query)


@contextmanager
def served(learner, **options):
    with learner.run(**{"http": 0} | options) as live, Client(live.url, live.token) as client:
        client.live = live
        yield client


def png(picture):
    content = io.BytesIO()
    Image.fromarray(np.asarray(picture)).save(content, "PNG")
    return content.getvalue()


def digit(number, index=0):
    return digits([number], index, index + 1)[0][0]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def eventually(check):
    """Its first true result."""
    deadline = time.monotonic() + PATIENCE
    while not (result := check()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def side_by_side(*pictures):
    scaled = [
        Image.fromarray(np.asarray(each)).convert("RGB").resize((64, 64)) for each in pictures
    ]
    return np.hstack(scaled)


def write_frames(path, frames, rate=10):
    height, width, _ = frames[0].shape
    with av.open(f"file:{path}", "w") as container:
        stream = container.add_stream("libx264", rate, {"crf": "8"}, width=width, height=height)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
        container.mux(stream.encode())
    return path


def certificate(folder):
    """A self-signed one for 127.0.0.1, and its key."""
    cert, key = folder / "cert.pem", folder / "key.pem"
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test"
    )
    names = "-addext", "subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [*command.split(), *names, "-out", cert, "-keyout", key], check=True, capture_output=True
    )
    return cert, key
