"""Requests drawn from the OpenAPI description, valid or not, get the answers that it describes."""

import shutil

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, assume, given, settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)
from serving import digit, png, served, side_by_side, write_frames

from edge_cl import Learner
from edge_cl.live.web.routes import ENDPOINTS

CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]


@pytest.fixture(scope="module")
def client(tmp_path_factory, trained_frozen):
    folder = tmp_path_factory.mktemp("described")
    clip = write_frames(folder / "clip.mp4", [side_by_side(digit(9), digit(8))])
    learner = Learner(shutil.copytree(trained_frozen, folder / "model"))
    with served(learner, camera=clip, fps=1, hold=1) as client:
        yield client


@pytest.fixture(scope="module")
def description(client):
    schema = schemathesis.openapi.from_dict(client.ask("GET", "/openapi.json"))
    schema.validate()
    return schema


# An export takes seconds, and has a test of its own.
@pytest.mark.parametrize(
    ("method", "path"), [(each.method, each.path) for each in ENDPOINTS if each.path != "/export"]
)
def test_it_keeps_to_its_description(description, client, method, path):
    operation = description[path][method]
    cases = operation.as_strategy()
    if operation.query or operation.body:
        cases |= operation.as_strategy(GenerationMode.NEGATIVE)

    @settings(max_examples=8, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(cases)
    def check(case):
        assume(not (case.query and "inspect" in case.query))  # Its backbone takes long to open.
        case.call_and_validate(client.url, session=client, checks=CHECKS)

    check()


def test_real_answers_keep_to_it_too(description, client):
    """Random bytes are no image, and a random name is no class."""
    image, name = png(digit(7)), client.ask("GET", "/live")["models"][0]["name"]
    steps = [
        ("POST", "/predict", image, {"top": 2}),
        ("POST", "/queue", image, {"name": "a.png"}),
        ("GET", "/queue", None, {}),
        ("POST", "/learn", image, {"label": "7"}),
        ("GET", "/taught", None, {}),
        ("POST", "/rename", None, {"old": "7", "new": "seven"}),
        ("POST", "/undo", None, {}),
        ("POST", "/forget", None, {"label": "7"}),
        ("GET", "/status", None, {}),
    ]
    for method, path, body, query in steps:
        response = client.call(method, path, body, model=name, **query)
        assert response.ok, response.text
        description[path][method].validate_response(response)
