"""`clip.mp4#t=3.000` names one frame."""

import av
import pytest
from support import SIZE, photo, run_json, write_video

from edge_cl import EdgeCLError, Learner
from edge_cl.errors import UnreadableImageError
from edge_cl.settings import Preprocessing
from edge_cl.sources.gather import gather, gather_labelled
from edge_cl.sources.item import Item, item_at, load
from edge_cl.sources.shuffling import shuffled
from edge_cl.system.compute import DecodingMemory


def digest(item):
    return load(item, Preprocessing(SIZE), DecodingMemory())[0]


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """At 29 frames a second, about half of the printed times are rounded up."""
    path = tmp_path_factory.mktemp("clips") / "clip.mp4"
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 29, width=64, height=64)
        image = photo()
        for left in range(58):
            frame = image.crop((4 * left, 200, 4 * left + 64, 264))
            container.mux(stream.encode(av.VideoFrame.from_image(frame)))
        container.mux(stream.encode())
    return path


def test_a_printed_name_gives_the_very_frame(clip):
    whole = gather(clip)[::-1]
    expected = [digest(item) for item in whole]
    assert len(set(expected)) == 10
    assert [digest(item_at(item.path)) for item in whole] == expected
    assert [digest(item) for item in gather([item.path for item in whole])] == expected
    listing = clip.with_name("frames.csv")
    listing.write_text("".join(f"{item.path.rpartition('/')[2]},a\n" for item in whole))
    assert [digest(item) for item in gather_labelled(listing)] == expected
    assert digest(item_at(f"{clip}#t=0.1")) not in expected


def test_shuffling_loses_no_named_frame(clip):
    names = [item.path for item in gather(clip)[3:]]
    items = gather_labelled(names, list("aabbaab"))
    assert sorted(shuffled(items, 0, 0)) == sorted(items)


def test_a_real_file_wins(clip):
    photo().save(name := f"{clip}#t=1.500", "JPEG")
    assert item_at(name, "a") == gather_labelled(name, "a")[0] == Item(name, "a")


def test_a_frame_that_is_not_there_is_named(clip):
    with pytest.raises(EdgeCLError, match=r"last frame is #t=1\.8"):
        gather(f"{clip}#t=9")
    for name in (f"{clip}#t=soon", f"{clip.with_name('other.mp4')}#t=1", str(clip.parent)):
        with pytest.raises(EdgeCLError, match="is no file"):
            item_at(name)
    clip.with_name("late.csv").write_text("clip.mp4#t=9,a\nclip.mp4#t=0,a")
    late, _ = gather(clip.with_name("late.csv"))
    with pytest.raises(UnreadableImageError, match="last frame"):
        digest(late)


def test_one_frame_is_corrected_by_its_name(tmp_path):
    video = write_video(tmp_path / "door.mp4", photo())
    learner = Learner(tmp_path / "model", method="frozen", image_size=SIZE)
    learner.learn(video, "shut")
    name = learner.predict(video)[3].path
    report = run_json("learn", tmp_path / "model", name, "--label", "open")
    assert (report["learned"], report["corrected"]) == (1, 1)
    assert learner.status().classes == {"shut": 4, "open": 1}
