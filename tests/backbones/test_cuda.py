import pytest
import torch
from support import SIZE, digits, error_of

from edge_cl import Learner

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_asking_for_a_missing_gpu_is_an_error(tmp_path, train):
    assert "--device cpu" in error_of(
        "learn", tmp_path / "m", train, "--device", "cuda", "--image-size", SIZE
    )
    assert not (tmp_path / "m").exists()


@needs_gpu
def test_the_gpu_predicts_as_the_cpu_does(trained, unseen):
    on_cpu, on_gpu = (Learner(trained, device=device).predict(unseen) for device in ("cpu", "cuda"))
    assert [p.confidence for p in on_gpu] == pytest.approx([p.confidence for p in on_cpu], abs=0.05)


@needs_gpu
@pytest.mark.parametrize("retrieval", ["aser", "mir", "uniform"])
def test_a_model_moves_between_gpu_and_cpu(tmp_path, retrieval):
    for classes, device in (([0, 1], "cuda"), ([2], "cpu"), ([3], "cuda")):
        learner = Learner(tmp_path, image_size=128, retrieval=retrieval, buffer=80, device=device)
        learner.learn(*digits(classes, 0, 60))
    assert learner.evaluate(*digits(range(4), 60, 90)).accuracy > 0.9


@needs_gpu
def test_the_budget_counts_what_torch_reserves():
    report = Learner(
        memory="3GB", device="cuda", method="adapt", backbone="mobilenetv3-l"
    ).profile()
    assert (report.plan["device"], report.missed) == ("cuda", [])
