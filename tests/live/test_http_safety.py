"""Who may use `run --http`, and what it refuses."""

import socket
import stat
import threading
from contextlib import ExitStack

import pytest
import requests
from serving import PATIENCE, Client, certificate, digit, eventually, png, served
from support import SIZE, error_of

from edge_cl import EdgeCLError, Learner
from edge_cl.live import worker
from edge_cl.live.web import bodies, endpoints, routes, server
from edge_cl.live.web.routes import ENDPOINTS
from edge_cl.model.writer import Writer

IMAGE = png(digit(1, 50))


@pytest.fixture(autouse=True)
def state_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture
def client(frozen):
    with served(Learner(frozen)) as client:
        yield client


def connection(client, text=""):
    sock = socket.create_connection(("127.0.0.1", int(client.url.rpartition(":")[2])), PATIENCE)
    sock.sendall(text.encode())
    return sock


def upload(client, length):
    head = f"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n"
    return connection(client, head)


def test_another_site_can_neither_teach_nor_read(client):
    port = client.url.rpartition(":")[2]
    foreign = [
        {"Origin": "http://shop.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": f"shop.example:{port}", "Origin": f"http://shop.example:{port}"},
        {"Host": "127.0.0.1.shop.example"},
        {"Host": "["},
    ]
    for endpoint in ENDPOINTS:
        for headers in foreign:
            assert client.refusal(endpoint.method, endpoint.path, None, headers)[0] == 403
    for host in (f"127.0.0.1:{port}", f"localhost:{port}", f"[::1]:{port}"):
        own = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
        response = client.call("POST", "/predict", IMAGE, own)
        assert response.status_code == 200
        assert "access-control-allow-origin" not in response.headers


def test_the_page_comes_with_a_strict_policy_and_nothing_else_is_served(client):
    for path in ("/", "/page/app.js"):
        response = client.call("GET", path)
        policy = response.headers["content-security-policy"]
        assert response.status_code == 200
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy and "http" not in policy
    assert response.headers["content-type"].startswith("text/javascript")
    assert client.refusal("GET", "/page/..%2Fservice.py")[0] == 404


def test_any_other_address_gets_a_token_that_lasts_and_is_not_in_the_model(start, frozen, tmp_path):
    running = start(frozen, "--http", "0.0.0.0:0")
    for token in (None, "wrong", running.token[:-1], "ü"):
        with Client(running.url, token) as stranger:
            for endpoint in ENDPOINTS:
                assert stranger.refusal(endpoint.method, endpoint.path)[0] == 401
    response = Client(running.url, running.token).call("POST", "/predict", IMAGE, {"Host": "till"})
    assert response.json()["label"] == "1"
    assert running.stop() == 0
    with Learner(frozen).run(http="0.0.0.0:0") as live:
        assert live.token == running.token
    (kept,) = (tmp_path / "state/edge-cl").iterdir()
    assert stat.S_IMODE(kept.stat().st_mode) == 0o600
    assert not [path for path in frozen.rglob("*") if "token" in path.name]


def test_https_with_a_given_token_which_is_not_logged(frozen, tmp_path, caplog):
    cert, key = certificate(tmp_path)
    with (
        caplog.at_level("INFO"),
        served(Learner(frozen), cert=cert, key=key, token="s3cret") as client,
    ):
        assert client.url.startswith("https://")
        with pytest.raises(requests.exceptions.SSLError):
            client.call("GET", "/status")
        client.verify = str(cert)
        assert client.ask("POST", "/predict", IMAGE)["label"] == "1"
        assert client.refusal("GET", "/status", None, {"Authorization": "Basic s3cret"})[0] == 401
    assert "Open https" in caplog.text and "s3cret" not in caplog.text


def test_bad_requests_get_clear_errors_and_teach_nothing(client, train):
    path = str(next(train.glob("0/*")))
    cases = [
        ("/predict", b"", {}, 400, "empty"),
        ("/predict", IMAGE[:60], {}, 400, "cannot be decoded"),
        ("/predict", path.encode(), {}, 400, "not an image"),
        ("/predict", {"path": path}, {}, 400, "not an image"),
        ("/predict", b"", {"path": path}, 400, "no parameter 'path'"),
        ("/predict", IMAGE, {"label": "x"}, 400, "no parameter 'label'"),
        ("/predict", IMAGE, {"top": 0}, 400, "top"),
        ("/predict", IMAGE, {"model": "door"}, 404, "Choose from 'frozen'"),
        ("/learn", IMAGE, {}, 400, "label"),
        ("/learn", IMAGE, {"label": " "}, 400, "empty"),
        ("/learn", IMAGE, {"label": ["a", "b"]}, 400, "more than once"),
        ("/learn", IMAGE, {"label": b"\xff"}, 400, "UTF-8"),
        ("/teach", None, {"label": "x"}, 400, "--camera"),
        ("/queue/label", b"[" * 5000, {}, 400, "body"),
        ("/queue/label", b" " * 70_000, {}, 413, "at most"),
        ("/status", None, {}, 405, "openapi.json"),
    ]
    for route, body, query, status, cause in cases:
        got, error = client.refusal("POST", route, body, **query)
        assert (got, cause in error) == (status, True), (route, query, error)
    assert "not a form" in client.post(f"{client.url}/predict", files={"a": IMAGE}).text
    assert sum(client.ask("GET", "/status")["classes"].values()) == 120


def test_a_large_body_is_refused_before_it_is_read(client, monkeypatch):
    with upload(client, bodies.LARGEST_IMAGE + 1) as sock:
        assert sock.recv(99).startswith(b"HTTP/1.1 413")
    monkeypatch.setattr(endpoints, "LARGEST_IMAGE", len(IMAGE))
    assert client.refusal("POST", "/predict", iter([IMAGE, b"x"]))[0] == 413
    assert client.ask("POST", "/predict", iter([IMAGE[:9], IMAGE[9:]]))["label"] == "1"


def test_stalled_senders_are_bounded_and_then_dropped(frozen, monkeypatch):
    monkeypatch.setattr(bodies, "MOST_BYTES", bodies.LEAST_BYTES)
    monkeypatch.setattr(bodies, "WAITING_SECONDS", 0.05)
    monkeypatch.setattr(bodies, "SENDING_SECONDS", 1.5)
    with served(Learner(frozen)) as client:
        with upload(client, bodies.LEAST_BYTES) as stalled:
            eventually(lambda: client.call("POST", "/predict", IMAGE).status_code == 503)
            assert client.ask("GET", "/status")
            assert stalled.recv(99).startswith(b"HTTP/1.1 408")
        assert client.ask("POST", "/predict", IMAGE)
        with ExitStack() as stack:

            def is_full():
                stack.enter_context(upload(client, 10))  # The last question may have had its place.
                return client.call("GET", "/status").headers.get("retry-after")

            for _ in range(endpoints.MOST_REQUESTS):
                stack.enter_context(upload(client, 10))
            eventually(is_full)
        eventually(lambda: client.call("GET", "/status").ok)


def test_silent_connections_are_bounded_and_then_dropped(frozen, monkeypatch):
    monkeypatch.setattr(server, "MOST_CONNECTIONS", 4)
    monkeypatch.setattr(server, "IDLE_SECONDS", 1)
    with served(Learner(frozen)) as client, ExitStack() as stack:
        silent = [stack.enter_context(connection(client, "GET /sta" * n)) for n in (0, 0, 1, 1)]
        assert client.call("GET", "/status").status_code == 503
        assert [sock.recv(1) for sock in silent] == [b""] * 4
        assert client.ask("GET", "/status")


def test_a_lesson_that_finds_no_room_is_refused_and_questions_go_on(frozen, monkeypatch):
    monkeypatch.setattr(worker, "MOST_WAITING", 2)
    monkeypatch.setattr(routes, "LESSON_PATIENCE_SECONDS", 0.05)
    go_on, add = threading.Event(), Writer.add
    monkeypatch.setattr(Writer, "add", lambda *given: go_on.wait(PATIENCE) and add(*given))
    with served(Learner(frozen)) as client:
        sent = [client.call("POST", "/learn", png(digit(1, 50 + n)), label="1") for n in range(3)]
        assert [response.status_code for response in sent] == [200, 200, 503]
        assert client.ask("POST", "/predict", IMAGE)["label"] == "1"
        go_on.set()
    assert Learner(frozen).status().classes["1"] == 32


def test_bad_options_are_named_and_leave_nothing(tmp_path):
    learner = Learner(tmp_path / "new", method="frozen", image_size=SIZE)
    with socket.create_server(("127.0.0.1", 0)) as busy:
        cases = {
            "already in use": {"http": busy.getsockname()[1]},
            r"\[HOST:\]PORT": {"http": "99999"},
            "PEM": {"http": 0, "cert": __file__},
            "needs its certificate": {"http": 0, "key": __file__},
            "need --http": {"cert": __file__},
            "ASCII": {"http": 0, "token": "a b"},
            "--hold": {"hold": 0},
            "more than once": {"others": [tmp_path / "new"]},
            "both called 'new'": {"others": [tmp_path / "elsewhere/new"]},
        }
        for cause, options in cases.items():
            with pytest.raises(EdgeCLError, match=cause), learner.run(**options):
                pass
    assert not list(tmp_path.iterdir())


def test_no_password_is_shown(frozen, caplog):
    with socket.socket() as closed:  # Bound, so that nothing else can answer there.
        closed.bind(("127.0.0.1", 0))
        address = f"me:s3cret@127.0.0.1:{closed.getsockname()[1]}"
        with served(
            Learner(frozen), camera=f"rtsp://{address}/a", mqtt=f"mqtt://{address}"
        ) as client:
            eventually(lambda: "Lost camera" in caplog.text and "MQTT broker" in caplog.text)
            shown = [
                caplog.text,
                client.call("GET", "/live").text,
                client.call("GET", "/frame").text,
            ]
    slips = [{"camera": f"rtsp:/{address}"}, {"mqtt": address}, {"mqtt": "mqtt://me:1/s3cret@x"}]
    for slip in slips:
        with pytest.raises(EdgeCLError) as refused:
            Learner(frozen).run(**slip)
        shown.append(str(refused.value))
    shown.append(error_of("run", frozen, f"rtsp://{address}"))
    assert not [text for text in shown if "s3cret" in text]
