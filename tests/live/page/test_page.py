"""The page in Chromium, used as a person would, against a real `edge-cl run --http`."""

import json
import re
from urllib.parse import urljoin

import onnxruntime
import pytest
from PIL import ImageDraw
from playwright.sync_api import expect
from scenes import HEIGHT, WIDTH, scene, write_stills
from support import error_of

from edge_cl import Learner

PHONE = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True}
MARKUP = '<img src=x onerror="document.title=1">&amp;#?'


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def class_button(page, label):
    return page.locator(".class-button:visible", has=page.get_by_text(label, exact=True))


def go_to(page, view):
    page.get_by_role("navigation").get_by_role("link", name=view).click()


def name_class(page, label):
    page.get_by_label("Name of a new class").fill(label)
    page.keyboard.press("Enter")
    expect(class_button(page, label)).to_be_enabled()


def live(page, query=""):
    return page.request.get(urljoin(page.url, f"live{query}")).json()


def queue(page):
    return page.request.get(urljoin(page.url, "queue")).json()


def classes(page):
    return live(page)["models"][0]["classes"]


def classes_after_more_frames(page):
    now = live(page)
    last = now["camera"]["frame"] + 3
    while now["camera"]["frame"] < last:
        now = live(page, f"?after={now['tick']}")
    return now["models"][0]["classes"]


def teach_doors(running, folder, labels=("closed", "open")):
    for door, label in zip(("closed", "open"), labels, strict=True):
        for path in write_stills(folder / door, door, range(4)).iterdir():
            running.send({"path": str(path), "label": label})


def drag(page, start, end):
    """Between two points that are given as shares of the picture."""
    frame = page.locator("#frame")
    expect(frame).to_be_visible()
    box = frame.bounding_box()
    for (x, y), then in (start, page.mouse.down), (end, page.mouse.up):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
        then()


def drop(page, *paths):
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for kind in "dragEnter", "dragOver", "drop":
        session.send("Input.dispatchDragEvent", {"type": kind, "x": 300, "y": 300, "data": data})


def tab_to(page, target):
    for _ in range(30):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"Tab never reaches {target}")


def crops(page):
    return {
        model["name"]: model["crop"] and [float(number) for number in model["crop"].split(",")]
        for model in live(page)["models"]
    }


def test_two_cameras_teach_a_first_model_that_is_then_downloaded(serve, visit, closed_door):
    serve("--camera", closed_door)
    page = visit(permissions=["camera"])
    step, answer = page.locator("#next-step"), page.locator("#answer-label")
    expect(step).to_contain_text("Step 1")

    name_class(page, "closed")
    expect(step).to_contain_text("Step 2")
    class_button(page, "closed").hover()
    page.mouse.down()
    # More frames than one request to teach lasts for.
    expect(class_button(page, "closed")).to_contain_text(re.compile(r"teaching… \d\d"))
    with page.expect_request("**/teach?model=shed"):  # With no label, which stops it at once.
        page.mouse.up()
    expect(class_button(page, "closed")).to_contain_text("images")
    expect(step).to_contain_text("Step 3")

    page.locator("#use-browser").click()
    expect(page.locator("video")).to_be_visible()
    name_class(page, "open")
    page.keyboard.down("Space")
    expect(class_button(page, "open")).to_contain_text(re.compile(r"teaching… ([3-9]|\d\d)"))
    expect(answer).to_have_text("open")  # While the key is still held.
    page.keyboard.up("Space")
    expect(class_button(page, "open")).to_contain_text("images")
    expect(step).to_be_hidden()

    button(page, "Camera").click()
    expect(answer).to_have_text("closed")
    expect(page.locator("#answer-confidence")).to_have_text(re.compile(r"\d+% sure"))
    assert page.locator("video").evaluate("video => video.srcObject") is None
    expect(page.locator("#saved")).to_have_text("All saved")

    go_to(page, "Classes")
    expect(page.locator(".accuracy")).to_have_text(2 * [re.compile(r"\w")])
    status = page.request.get(urljoin(page.url, "status")).json()
    for row, label in zip(page.locator("#class-list li").all(), ["closed", "open"], strict=True):
        accuracy = status["accuracy"][label]
        estimate = [] if accuracy is None else [pytest.approx(100 * accuracy, abs=1)]
        shown = [int(number) for number in re.findall(r"\d+", row.inner_text())]
        assert shown == [status["classes"][label], *estimate]
    page.get_by_label("Precision").select_option("fp32")
    with page.expect_download() as download:
        button(page, "Download the export").click()
        expect(page.locator("#export button")).to_have_attribute("aria-busy", "true")
    exported = onnxruntime.InferenceSession(download.value.path()).get_modelmeta()
    assert download.value.suggested_filename == "shed.onnx"
    assert json.loads(exported.custom_metadata_map["labels"]) == ["closed", "open"]


def test_regions_are_drawn_moved_and_back_after_a_restart(serve, visit, closed_door):
    running = serve("--camera", closed_door)
    page = visit("#regions")
    name = page.get_by_label("Name", exact=True)

    drag(page, (0.45, 0.95), (0.05, 0.15))
    name.fill("door")
    button(page, "Save").click()
    expect(page.locator(".tag")).to_have_text(["door"])
    assert crops(page) == {"door": pytest.approx([0.05, 0.15, 0.4, 0.8], abs=0.005)}

    tab_to(page, button(page, "Add a region"))
    for key in ["Enter", *20 * ["ArrowRight"], *40 * ["ArrowUp"], "Shift+ArrowDown"]:
        page.keyboard.press(key)
    tab_to(page, name)
    page.keyboard.type("door\n")
    expect(page.locator("#region-form [role=alert]")).to_contain_text("door")
    name.fill("lamp")
    page.keyboard.press("Enter")
    expect(page.locator(".tag")).to_have_text(["door", "lamp"])
    assert crops(page)["lamp"] == [0.55, 0, 0.3, 0.31]

    go_to(page, "Live")
    name_class(page, "off")
    page.keyboard.press("1")
    expect(page.locator(".tag")).to_have_text(["door", re.compile("lamp: ")])
    expect(class_button(page, "off")).to_contain_text("image")
    go_to(page, "Regions")
    drag(page, (0.7, 0.2), (0.8, 0.2))
    expect(page.locator("#region-effect")).to_contain_text(re.compile(r"keeps the \d+ image"))
    assert crops(page)["lamp"][0] == 0.55  # Until the user agrees.
    button(page, "Move it").click()
    expect(page.locator("#region-form")).to_be_hidden()
    before = crops(page)
    assert before["lamp"] == pytest.approx([0.65, 0, 0.3, 0.31], abs=0.005)

    go_to(page, "Live")
    running.stop()
    expect(page.locator("#offline")).to_contain_text("start it again")
    expect(class_button(page, "off")).to_be_disabled()
    serve("--camera", closed_door)
    expect(page.locator("#offline")).to_be_hidden()
    expect(page.locator(".tag")).to_have_text(["door", re.compile("lamp: ")])
    assert crops(page) == before

    go_to(page, "Regions")
    button(page, "Remove lamp").click()
    button(page, "Remove").click()
    expect(page.locator(".tag")).to_have_text(["door"])


def test_a_group_takes_one_key_and_spares_the_frame_left_out(serve, visit, tmp_path):
    running = serve()
    teach_doors(running, tmp_path / "taught")
    photos = write_stills(tmp_path / "photos", "closed", range(10, 22))
    (photos / "torn.jpg").write_bytes(b"\xff\xd8\xff")
    (photos / ".DS_Store").write_bytes(b"\0")
    page = visit()
    expect(page.get_by_text("No camera yet")).to_be_visible()

    drop(page, photos)
    expect(page.locator("#upload")).to_contain_text("Added 12 photos")
    expect(page.locator("#upload li")).to_have_text([re.compile(r"photos/torn\.jpg: \w")])
    expect(page.locator("#group-title")).to_be_visible()
    groups = [group["frames"] for group in queue(page)["groups"]]
    queued = max(groups, key=len)
    for _ in range(groups.index(queued)):
        page.keyboard.press("n")
    expect(class_button(page, "closed")).to_be_enabled()
    boxes = page.locator("#group-frames").get_by_role("checkbox")
    expect(boxes).to_have_count(len(queued))
    assert len(queued) > 2
    assert page.locator("#group img").evaluate_all("all => all.every(image => image.naturalWidth)")

    tab_to(page, boxes.first)
    for key in "ArrowRight", "Space", "1":
        page.keyboard.press(key)
    expect(page.locator("#group-note")).to_contain_text("1 frame: left out")
    expect(boxes).to_have_accessible_name(queued[1]["name"])
    taught = {"closed": 4 + len(queued) - 1, "open": 4}
    assert classes(page) == taught

    page.get_by_label("Another class").fill("lamp on")
    expect(button(page, "Label")).to_be_enabled()
    page.keyboard.press("Enter")
    expect(page.locator("#toast")).to_contain_text("Taught 1 frame as “lamp on”")
    assert classes(page) == taught | {"lamp on": 1}

    button(page, "Correct").click()
    expect(page.get_by_role("dialog").get_by_role("checkbox")).to_be_checked()
    page.get_by_label("Their right class").fill("open")
    page.keyboard.press("Enter")
    expect(page.locator("#toast")).to_contain_text("Moved 1 frame to “open”")
    assert classes(page)["open"] == 5

    # The next process gives the same ids to other frames.
    drop(page, write_stills(tmp_path / "later", "open", range(30, 32)))
    expect(page.locator("#upload")).to_contain_text("Added 2 photos")
    expect(boxes.first).to_be_visible()
    running.stop()
    expect(page.locator("#offline")).to_be_visible()
    serve()
    expect(page.get_by_text("Nothing to label")).to_be_visible()


def test_folders_become_classes_that_are_renamed_undone_and_forgotten(serve, visit, tmp_path):
    running = serve()
    write_stills(tmp_path / "photos/__proto__", "closed", range(3))
    write_stills(tmp_path / "photos/7", "open", range(4))
    page = visit("#classes")
    expect(page.get_by_role("heading", name="No classes yet")).to_be_visible()
    names = page.locator("#class-list .name")

    go_to(page, "Label")
    with page.expect_file_chooser() as chooser:
        button(page, "Add a folder").click()
    chooser.value.set_files(tmp_path / "photos")
    button(page, "Yes, teach them").click()
    expect(page.locator("#upload")).to_contain_text("Taught 7 photos")

    go_to(page, "Live")
    scene("open", 50).save(tmp_path / "new.png")
    drop(page, tmp_path / "new.png")
    expect(page.locator("#answer")).to_contain_text("7")
    expect(page.locator("#saved")).to_have_text("All saved")
    page.keyboard.press("7")  # A class that is named by a digit has that key.
    expect(class_button(page, "7")).to_contain_text("5 images")

    go_to(page, "Classes")
    expect(page.locator("#advice")).to_contain_text("Teach more of")
    page.locator("#undo").click()
    page.get_by_role("dialog").get_by_role("button", name="Undo").click()
    expect(page.locator("#classes-total")).to_have_text("7 images in 2 classes.")

    button(page, "Rename __proto__").click()
    page.keyboard.type(" \n")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("empty")
    page.get_by_label("New name").fill(MARKUP)
    page.keyboard.press("Enter")
    expect(names.filter(has_text=MARKUP)).to_be_visible()

    button(page, "Forget 7").click()
    expect(page.get_by_role("dialog")).to_contain_text("4 images")
    button(page, "Forget").click()
    expect(names).to_have_text([MARKUP])
    go_to(page, "Live")
    expect(page.locator("#teach .name")).to_have_text([MARKUP])
    assert (page.title(), page.locator("img[src=x]").count()) == ("edge-cl", 0)
    running.stop()
    assert Learner(tmp_path / "shed").status().classes == {MARKUP: 3}


def test_a_phone_fits_every_view_and_scrolling_teaches_nothing(serve, visit, closed_door, tmp_path):
    long = "W" * 60
    teach_doors(serve("--camera", closed_door, "--memory", "400MB"), tmp_path, ("closed", long))
    page = visit(**PHONE)
    expect(page.locator("#memory")).to_have_text(re.compile(r"\d+ of 400 MB"))
    expect(class_button(page, "closed")).to_be_enabled()

    page.locator("#use-browser").tap()  # This phone has not allowed it.
    expect(page.locator("#toast")).to_contain_text("Allow it")
    button(page, "Close the message").tap()
    expect(class_button(page, "closed")).to_be_enabled()

    # A browser cancels the pointer as it starts to scroll. One script, so no time passes between.
    class_button(page, long).evaluate(
        """button => ["pointerdown", "pointercancel"].forEach(name => button.dispatchEvent(
            new PointerEvent(name, {pointerType: "touch", pointerId: 1, bubbles: true})))"""
    )
    assert classes_after_more_frames(page) == {"closed": 4, long: 4}
    class_button(page, "closed").tap()
    expect(class_button(page, "closed")).to_contain_text(re.compile(r"([5-9]|\d\d) images"))

    drop(page, write_stills(tmp_path / "photos", "open", range(10, 14)))
    parts = {"Label": "#group img", "Live": "#frame", "Regions": "#frame", "Classes": "#budget dd"}
    for view, part in parts.items():
        go_to(page, view)
        expect(page.locator(part).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 360, view


def test_the_token_comes_from_the_address_or_is_asked_for(serve, visit, closed_door, address):
    token = "a-long-enough-token-for-the-test"
    serve("--camera", closed_door, "--token", token)
    page = visit()
    field = page.get_by_label("Address or token")

    field.fill("wrông ✓")
    field.press("Enter")
    expect(page.get_by_text("That token was refused")).to_be_visible()
    expect(page.locator("main")).to_be_hidden()
    field.fill(f" http://{address}/#token={token} ")
    field.press("Enter")
    expect(page.locator("#still")).to_be_visible()
    page.close()

    page = visit(f"#token={token}")
    expect(page.locator("#still")).to_be_visible()
    assert token not in page.url
    page.reload()
    go_to(page, "Label")
    expect(page.locator("#group img[src]").first).to_be_visible()


def test_a_folder_larger_than_the_queue_follows_as_room_appears(serve, visit, tmp_path):
    learner = ("--method", "frozen", "--image-size", 224)
    refusal = error_of("run", tmp_path / "shed", "--http", 0, "--memory", "50MB", *learner)
    serve(*re.search(r"(--memory) (\d+MB)", refusal).groups(), learner=learner)  # The least queue.
    page = visit("#label")
    expect(page.get_by_text("Nothing to label")).to_be_visible()
    total = queue(page)["room"] + 4
    drop(page, write_stills(tmp_path / "photos", "closed", range(total)))
    expect(page.locator("#upload")).to_contain_text("will follow as you label")

    while "will follow" in page.locator("#upload").inner_text():
        page.locator("#group-dismiss").click()
        expect(page.locator("#group-dismiss")).not_to_have_attribute("aria-busy", "true")
        expect(page.locator("#upload")).not_to_contain_text("Sending")

    expect(page.locator("#upload")).to_contain_text(f"Added {total} photos")
    assert classes(page) == {}


def test_a_defect_is_shown_where_it_is(serve, visit, tmp_path):
    running = serve(learner=("--inspect", "--image-size", 128))
    for path in write_stills(tmp_path / "good", "closed", range(8)).iterdir():
        running.send({"path": str(path), "label": "good"})
    stained = scene("closed", 50)
    ImageDraw.Draw(stained).ellipse((0.7 * WIDTH, 0.1 * HEIGHT, 0.9 * WIDTH, 0.35 * HEIGHT), "lime")
    stained.save(tmp_path / "stained.png")
    page = visit()

    with page.expect_file_chooser() as chooser:
        button(page, "Try a photo").click()
    chooser.value.set_files(tmp_path / "stained.png")

    expect(page.locator("#answer-label")).to_have_text("Defect")
    frame, box = (page.locator(part).bounding_box() for part in ("#frame", "#defect"))
    assert 0 < frame["x"] + 0.8 * frame["width"] - box["x"] < box["width"]
    assert 0 < frame["y"] + 0.22 * frame["height"] - box["y"] < box["height"]
    on_stain, far_away = page.locator("#heatmap").evaluate(
        """map => [[0.8, 0.22], [0.1, 0.9]].map(([x, y]) =>
            map.getContext("2d").getImageData(x * map.width, y * map.height, 1, 1).data[3])"""
    )
    assert on_stain > 100 > far_away
