"""The page: from pressing a new class's key until the answer on screen names it."""

import shutil
import subprocess
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import av
import numpy as np
from harness import EDGE_CL, Bench

SECONDS = {"run": 30, "browser": 30}
CAMERAS = {"run": "`--camera`, at 5 frames a second", "browser": "The browser's own"}
PRESSES, FRAMES = 10, 300
# Both times are taken in the page, so the driver's own delays do not count.
STOPWATCH = """label => {
    window.taken = new Promise(done => addEventListener("keydown", pressed => {
        const answer = document.querySelector("#answer-label");
        new MutationObserver(() => answer.textContent === label && requestAnimationFrame(
            () => done(performance.now() - pressed.timeStamp))).observe(answer, {childList: true});
        setTimeout(() => done(Infinity), 5000);
    }, {once: true}));
}"""


def as_y4m(clip: Path, path: Path) -> Path:
    """The one kind of video that Chromium plays as its camera."""
    with av.open(clip) as source, av.open(path, "w") as copy:
        video = source.streams.video[0].codec_context
        stream = copy.add_stream("rawvideo", 30, width=video.width, height=video.height)
        for index, frame in enumerate(islice(source.decode(video=0), FRAMES)):
            frame.pts, frame.time_base = index, stream.codec_context.time_base
            copy.mux(stream.encode(frame))
    return path


@contextmanager
def serving(model: Path, *options):
    """Yields the page's address."""
    command = [EDGE_CL, "run", model, "--http", "0", *options]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **streams) as process:
        try:
            yield next(line.split()[1] for line in process.stderr if line.startswith("Open "))
        finally:
            process.terminate()


def press(page, address: str, label: str) -> float:
    page.get_by_label("Name of a new class").fill(label)
    page.keyboard.press("Enter")
    page.locator(".class-button:focus[aria-disabled=false]").wait_for()
    page.evaluate(STOPWATCH, label)
    page.keyboard.down("Space")
    taken = page.evaluate("window.taken")
    page.keyboard.up("Space")
    page.locator(".class-button.teaching").wait_for(state="detached")
    forgotten = page.request.post(f"{address}forget", params={"label": label})
    assert forgotten.ok, forgotten.text()
    return taken


def measure(case: str, bench: Bench) -> list[dict]:
    from playwright.sync_api import sync_playwright

    clip, model = bench.data / "formats/video/bottle-detection.mp4", bench.folder()
    few = {label: paths[:8] for label, paths in islice(bench.grocery_train.items(), 3)}
    subprocess.run([EDGE_CL, "learn", model, bench.manifest(few)], check=True, capture_output=True)
    flags = ["--disable-gpu", "--disable-background-networking"]
    if case == "browser":
        flags += ["--use-fake-device-for-media-stream"]
        flags += [f"--use-file-for-fake-video-capture={as_y4m(clip, bench.folder() / 'a.y4m')}"]
    camera = ["--camera", clip] if case == "run" else []
    with serving(model, *camera) as address, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(permissions=["camera"])
        page.goto(address)
        if case == "browser":
            page.locator("#use-browser").click()
        taken = [press(page, address, f"bottles {turn}") for turn in range(PRESSES)]
    row = {"camera": CAMERAS[case], "presses": PRESSES}
    return [row | {"p50_ms": np.median(taken), "slowest_ms": max(taken)}]
