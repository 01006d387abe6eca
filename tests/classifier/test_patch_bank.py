from types import SimpleNamespace

import numpy as np

from edge_cl.backbones import latents
from edge_cl.classifier import patch_bank

PATCHES, CHANNELS = 16, 32


def test_a_condemned_good_part_is_cleared_though_a_full_bank_finds_it_usual(monkeypatch):
    monkeypatch.setattr(patch_bank, "PATCHES_A_PRODUCT", 4 * PATCHES)
    bank = patch_bank.PatchBank(SimpleNamespace(features=CHANNELS, patches=PATCHES))
    rng = np.random.default_rng(0)

    def near(image, noise):
        return (image + rng.normal(0, noise, (PATCHES, CHANNELS))).astype(np.float32)

    def teach(image, label):
        named = {"id": rng.integers(2**62, size=1), "label": np.array([label])}
        named |= {"key": rng.random(1), "defect": np.array([label == 1])}
        bank.add(latents.compress(image[None]) | named)

    def is_unknown(image):
        inputs = np.concatenate([image[:1], image]).reshape(1, -1)
        return bank.solve(0.02).answer(inputs)["familiarity"][0] < 1

    for _ in range(8):
        teach(near(0, 1), 0)
    defect = near(bank.good.rows["patch"][:PATCHES], 0.4)
    twin = near(defect, 0.1)
    assert not is_unknown(twin)
    teach(defect, 1)
    assert is_unknown(twin)
    teach(twin, 0)
    assert is_unknown(defect) and not is_unknown(twin)
