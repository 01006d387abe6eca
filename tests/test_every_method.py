"""Registering a method enrols it in every check here."""

from copy import deepcopy
from functools import partial

import numpy as np
import pytest
import torch
from support import step

from edge_cl import Learner, catalogue
from edge_cl.benchmark.config import RunConfig
from edge_cl.benchmark.methods import RECIPES, with_setting
from edge_cl.benchmark.own_methods import Lessons
from edge_cl.published.classifier import WARM_UP_PASSES
from edge_cl.published.contract import Setup
from edge_cl.published.recipes import METHODS, TRICKS, er, with_tricks
from edge_cl.training.retrieval.mir import interference

SLOTS = 20
SHORTER = {
    "offline": {"epochs": 12, "batch": 16},
    "gdumb": {"epochs": 20, "rate": 0.02},
    "cndpm": {"autoencoder_steps": 25, "classifier_steps": 15, "latent_samples": 1, "rate": 0.05},
    "batch-replay": {"passes": 3, "batch": 10},
    "scr": {"replayed": 10},
    "scratch": {"replayed": 6},
    "gss": {"update.batches": 2},
}
COLOURS = np.array([(200, 40, 40), (40, 200, 40), (40, 40, 200), (200, 200, 40)])


def toy(labels, seed=0):
    noise = np.random.default_rng(seed).normal(0, 15, (len(labels), 32, 32, 3))
    return (COLOURS[labels][:, None, None] + noise).clip(0, 255).astype(np.uint8), np.array(labels)


def teach(learner, classes, steps):
    learner.begin_task(np.array(classes))
    for index in range(steps):
        step(learner, *toy(np.resize(classes, 10), index))
    learner.end_task()
    return learner


def answers(learner, labels=(0, 1, 2, 3)):
    learner.prepare()
    return learner.scores(toy(list(labels), 99)[0])


def learns_separable_classes_and_only_answers_taught_ones(build):
    learner = teach(build(), [0, 1], 20)
    scores = answers(learner)
    assert scores[:2].argmax(1).tolist() == [0, 1]
    assert np.isneginf(scores[:, 2:]).all()


def takes_one_image_of_a_late_class(build):
    learner = teach(build(), [0, 1], 1)
    learner.begin_task(np.array([3]))
    step(learner, *toy([3]))
    learner.end_task()
    learner.end_stream()
    assert np.isfinite(answers(learner)[:, [0, 1, 3]]).all()


def two_of_one_seed_and_a_midway_copy_agree_though_one_predicts(build):
    one, second = build(), build()
    for learner in (one, second):
        teach(learner, [0, 1], 3)
    images = toy([0, 1])[0]
    one.prepare()
    second.prepare()
    one.scores(images)
    assert np.array_equal(images, toy([0, 1])[0])
    # A lesson's model is a folder, and tests/model reloads those.
    copies = [] if isinstance(one, Lessons) else [deepcopy(one)]
    for learner in (one, second, *copies):
        teach(learner, [2, 3], 2)
    assert all(np.array_equal(answers(one), answers(other)) for other in (second, *copies))
    assert len(getattr(one, "memory", None) or getattr(one, "short_term", ())) <= SLOTS


CHECKS = [
    learns_separable_classes_and_only_answers_taught_ones,
    takes_one_image_of_a_late_class,
    two_of_one_seed_and_a_midway_copy_agree_though_one_predicts,
]


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("name", RECIPES)
def test_contract(name, check):
    recipe = RECIPES[name]
    for path, value in SHORTER.get(name, {}).items():
        quick = check is not CHECKS[0] and path.endswith(("epochs", "steps"))
        recipe = with_setting(recipe, path, 2 if quick else value)
    if name in METHODS and (name not in SHORTER or name in ("scr", "gss")):
        recipe = with_setting(recipe, "rate", 0.02)
    backbone = RunConfig("", name).backbone_name
    check(lambda: recipe.build(Setup(classes=4, buffer=SLOTS, backbone=backbone)))


@pytest.mark.parametrize("name", catalogue.METHODS)
def test_every_method_of_the_catalogue_is_enrolled_and_can_be_stored(name, tmp_path):
    assert name in RECIPES or catalogue.METHODS[name].inspects  # `bench` compares classifiers.
    backbone = catalogue.DEFAULT_BACKBONE if catalogue.METHODS[name].inspects else None
    for classes in ([0, 1], [2]):  # A new `Learner` loads the folder.
        learner = Learner(tmp_path, method=name, backbone=backbone, image_size=32, device="cpu")
        learner.learn(*toy(np.resize(classes, 10), classes[0]))
    assert learner.rename("2", "1").images == 15
    assert learner.learn(toy([0], 0)[0], "1").corrected == 1
    assert learner.forget("0").images == 4
    assert learner.status().classes == {"1": 16}
    assert [answer.label for answer in learner.predict(toy([1], 5)[0])] == ["1"]


@pytest.mark.parametrize("trick", TRICKS)
def test_every_trick_changes_er(trick):
    plain, tricked = (
        teach(teach(recipe.build(Setup(4, SLOTS)), [0, 1], 2), [2, 3], 2)
        for recipe in (er, with_tricks(er, [trick]))
    )
    assert np.isfinite(answers(tricked)).all()
    assert not np.allclose(answers(plain), answers(tricked))


@pytest.mark.parametrize(
    ("name", "changes", "slots", "tasks"),
    [
        ("er", {}, 0, 2),
        ("ewc", {"rate": 0.1, "backprop.strength": 0, "backprop.fisher_every": 1}, 0, 2),
        ("lwf", {}, 0, 1),
        ("agem", {}, SLOTS, 1),
    ],
)
def test_reductions_to_finetuning(name, changes, slots, tasks):
    recipe = METHODS[name]
    for path, value in changes.items():
        recipe = with_setting(recipe, path, value)
    learners = [recipe.build(Setup(4, slots)), METHODS["finetune"].build(Setup(4))]
    for learner in learners:
        for classes in ([0, 1], [2, 3])[:tasks]:
            teach(learner, classes, 2)
    assert np.array_equal(*map(answers, learners))


@pytest.fixture(params=[1, 2], ids=["in turn", "side by side"])
def threads(request):
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield
    torch.set_num_threads(before)


def test_mir_scores_alike_on_any_number_of_threads(threads):
    learner = teach(
        with_setting(METHODS["mir"], "mixed_precision", False).build(Setup(4, 20)), [0, 1], 2
    )
    network, stored = learner.network, learner.memory.fetch(torch.arange(20))
    network.passes = WARM_UP_PASSES
    loss = partial(torch.nn.functional.cross_entropy, reduction="none")
    loss(network(stored.inputs[:10].flip(1)), stored.labels[:10]).mean().backward()
    stepped, before = deepcopy(network), deepcopy(network.state_dict())
    for moved, weight in zip(stepped.parameters(), network.parameters(), strict=True):
        moved.data -= 0.1 * weight.grad
    scores = interference(network, stored)
    torch.testing.assert_close(network.state_dict(), before)
    after, now = (loss(scorer(stored.inputs), stored.labels) for scorer in (stepped, network))
    torch.testing.assert_close(scores, after - now, atol=1e-3, rtol=1e-3)


def test_er_equals_the_textbook_step(threads):
    learner = with_setting(er, "mixed_precision", False).build(Setup(4, 10))
    learner.network.passes = WARM_UP_PASSES
    teach(learner, [0, 1], 1)
    network, stored = deepcopy(learner.network), learner.memory.fetch(torch.arange(10))
    images, labels = toy([2, 3] * 5)
    step(learner, images, labels)
    optimiser, loss = torch.optim.SGD(network.parameters(), 0.1), torch.nn.CrossEntropyLoss()
    loss(network(torch.tensor(images).permute(0, 3, 1, 2) / 255), torch.tensor(labels)).backward()
    loss(network(stored.inputs), stored.labels).backward()
    optimiser.step()
    torch.testing.assert_close(
        learner.network.state_dict(), network.state_dict(), atol=2e-3, rtol=1e-2
    )


def test_ewc_holds_important_weights():
    def drift(strength):
        recipe = with_setting(
            with_setting(METHODS["ewc"], "backprop.strength", strength), "backprop.fisher_every", 1
        )
        learner = teach(with_setting(recipe, "rate", 0.004).build(Setup(4)), [0, 1], 3)
        anchors = learner.recipe.backprop._anchors
        teach(learner, [2, 3], 5)
        pairs = zip(learner.network.parameters(), anchors, strict=True)
        return sum(
            float((importance * (p.detach() - anchor) ** 2).sum())
            for p, (anchor, importance) in pairs
        )

    assert drift(100.0) < 0.8 * drift(0.0)


def test_ewc_is_stable_at_its_defaults():
    recipe = with_setting(METHODS["ewc"], "backprop.fisher_every", 1)
    learner = teach(teach(recipe.build(Setup(4)), [0, 1], 2), [2, 3], 12)
    pairs = zip(learner.network.parameters(), learner.recipe.backprop._anchors, strict=True)
    assert max(float((p.detach() - anchor).abs().max()) for p, (anchor, _) in pairs) < 1
