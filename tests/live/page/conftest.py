import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from running import PATIENCE
from scenes import write_scene
from serving import free_port
from support import SMALL

# Chromium would otherwise call home, and keep a process busy drawing in software.
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
DESKTOP = {"viewport": {"width": 900, "height": 600}, "reduced_motion": "reduce"}
FROZEN = ("--method", "frozen", "--backbone", "mobilenetv3-l", *SMALL)

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="module")
def closed_door(tmp_path_factory):
    return write_scene(tmp_path_factory.mktemp("closed") / "door.mp4", "closed")


@pytest.fixture(scope="module")
def open_door(tmp_path_factory):
    return write_scene(tmp_path_factory.mktemp("open") / "door.y4m", "open")


@pytest.fixture(scope="module")
def browser(open_door):
    """Its own camera shows the open door."""
    chromium = shutil.which("chromium") or pytest.skip("install Chromium, to test the page")
    camera = [
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={open_door}",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET + camera)


@pytest.fixture
def address():
    return f"127.0.0.1:{free_port()}"


@pytest.fixture
def serve(start, address, tmp_path):
    """Starts `run` on the test's one model and address, so a second call is a restart."""

    def begin(*options, learner=FROZEN):
        return start(tmp_path / "shed", "--http", address, *learner, *options)

    return begin


@pytest.fixture
def visit(browser, address):
    """Opens the page. No test may see a script fail, break the policy, or ask another host."""
    contexts, faults = [], []

    def note_request(request):
        if not request.url.removeprefix("blob:").startswith(f"http://{address}/"):
            faults.append(request.url)

    def begin(fragment="", **options):
        contexts.append(browser.new_context(**DESKTOP | options))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE * 1000)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.on("request", note_request)
        page.goto(f"http://{address}/{fragment}")
        return page

    yield begin
    for context in contexts:
        context.close()
    assert not faults
