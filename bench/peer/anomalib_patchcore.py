"""The peer: anomalib's PatchCore with its default weights and size, and a coreset of 1%.

Its default coreset, of 10%, takes ten times as long to choose. Its speed of answering is measured
all the same, on ten copies of the small one.

Usage: anomalib_patchcore.py DATA_SET, with a Python that has anomalib.
"""

import ctypes
import json
import sys
import time
from pathlib import Path

import torch
from anomalib.data.utils import read_image
from anomalib.models import Patchcore
from sklearn.metrics import roc_auc_score

BATCH, TIMED_AGAIN = 8, 16
TRIM_THRESHOLD, MMAP_MAX = -1, -4
# Choosing the coreset allocates a large array at every step. Reusing its pages only helps the peer.
ctypes.CDLL(None).mallopt(MMAP_MAX, 0)
ctypes.CDLL(None).mallopt(TRIM_THRESHOLD, 2**31 - 1)

torch.manual_seed(0)
torch.set_grad_enabled(False)
learner = Patchcore(coreset_sampling_ratio=0.01)
prepare = learner.pre_processor.transform


def outputs(paths):
    for start in range(0, len(paths), BATCH):
        images = [prepare(read_image(path, as_tensor=True)) for path in paths[start:][:BATCH]]
        yield learner.model(torch.stack(images))


train, test = (sorted(Path(sys.argv[1], part).glob("*/*")) for part in ("train", "test"))
started = time.perf_counter()
for _ in outputs(train):  # In training mode it keeps their patches.
    pass
learner.fit()
learnt = time.perf_counter()
learner.eval()
scores = torch.cat([batch.pred_score for batch in outputs(test)])
result = {
    "images": len(train),
    "learn_seconds": learnt - started,
    "answers_per_second": len(test) / (time.perf_counter() - learnt),
    "auroc": roc_auc_score([path.parent.name != "good" for path in test], scores),
}
learner.model.memory_bank = learner.model.memory_bank.repeat(10, 1)
started = time.perf_counter()
answered = sum(len(batch.pred_score) for batch in outputs(test[:TIMED_AGAIN]))
result["default_answers_per_second"] = answered / (time.perf_counter() - started)
print(json.dumps(result))
