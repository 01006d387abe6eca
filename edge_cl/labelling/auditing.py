"""`audit`: how doubtful each image's label is, going by all the other images.

Only the discriminant judges. An image can be taken out of its statistics exactly, while a trained
top has learnt the wrong labels too.
"""

from contextlib import closing
from dataclasses import replace

import numpy as np

from edge_cl.backbones.pipeline import process
from edge_cl.budget.memory_model import Workload
from edge_cl.budget.planner import Planner
from edge_cl.catalogue import LIGHTEST_METHOD
from edge_cl.classifier.blend import Blend
from edge_cl.classifier.solving import Solution
from edge_cl.classifier.validation import scored_without
from edge_cl.errors import EdgeCLError
from edge_cl.labelling.reports import Audited, Ranking, ReviewFiles
from edge_cl.model.lesson import Lesson
from edge_cl.model.model import Model
from edge_cl.model.schedule import CHUNK
from edge_cl.samples import batched, join
from edge_cl.settings import Options
from edge_cl.sources.item import Item, Skipped, nothing_usable, split_unlabelled
from edge_cl.store.folder import ModelFolder
from edge_cl.store.snapshot import Snapshot
from edge_cl.system.machine import detect
from edge_cl.system.pacer import Pacer
from edge_cl.system.process_memory import release_freed_memory, stop_hoarding
from edge_cl.system.progress import with_bar

VERDICT = np.dtype([("suggested", np.int32), ("log_odds", np.float32)])  # Of a wrong label.


def audit(
    folder: ModelFolder, options: Options, items: list[Item], files: ReviewFiles, *, progress: bool
) -> Ranking[Audited]:
    items, skipped = split_unlabelled(items)
    model = folder.open(lambda stored: _judge(stored, options, items))
    lesson = Lesson(model, Pacer(), lambda: False, progress=progress, action="Reading")
    for samples, labels in lesson.chunks(items, "given"):
        model.add(samples, labels)
    if not (lesson.report.learned or lesson.report.already_seen):
        raise nothing_usable(skipped + lesson.report.skipped)
    if len(model.labels) < 2:
        raise EdgeCLError(
            f"There is only the class {model.labels[0]!r}, so no image could be of another. Give "
            "images of all the classes."
        )
    verdicts = _verdicts(model, items, skipped, progress)
    spelling = {label: model.known_class(str(label)) for label in {item.label for item in items}}
    labels, plan = model.labels, model.plan
    del model, lesson  # The findings and the sheet take their memory.
    release_freed_memory()

    def finding(place: int) -> Audited:
        item, (suggested, log_odds) = items[place], verdicts[place].item()
        label = str(item.label) if (known := spelling[item.label]) is None else labels[known]
        suspicion = float(np.exp(-np.logaddexp(0, -log_odds)))
        return Audited(item.path, label, labels[suggested], suspicion)

    places = np.flatnonzero(verdicts["suggested"] >= 0)
    places = places[np.argsort(-verdicts["log_odds"][places], kind="stable")]
    ranking = Ranking(map(finding, places.tolist()), skipped)
    shown = [items[place] for place in places]
    files.write(ranking, shown, plan.settings.preprocessing, plan.compute.decoding)
    return ranking


def _judge(stored: Snapshot, options: Options, items: list[Item]) -> Model:
    """A `frozen` copy of the model, in memory alone.

    It starts empty where the statistics do not say exactly what each image added to them.
    """
    facts, labels = stored.facts, {item.label for item in items}.union(stored.labels)
    options.check_against(facts.settings)
    settings = replace(facts.settings, method=LIGHTEST_METHOD, buffer=0)
    frozen = replace(stored, facts=replace(facts, settings=settings))
    budget = Options(memory=options.memory, profile=options.profile, device=options.device)
    work = Workload(len(items), stored.images, len(labels))
    plan = Planner(budget, detect(), work, items, frozen).plan(timed=False)
    if plan.compute.decoding.is_tight:
        stop_hoarding(training=False)
    frozen.verify()
    has_statistics = facts.settings.traits.has_statistics
    if has_statistics and facts.ancestry.has_all_digests and not settings.is_moved:
        model = Model(plan, frozen).load(frozen)
        if (model.ledger.rows["weight"] == 1).all():
            return model
    return Model(plan, frozen)


def _verdicts(
    model: Model, items: list[Item], skipped: list[Skipped], progress: bool
) -> np.ndarray:
    """One for each item; `suggested` is -1 for those that it adds to `skipped`."""
    solution, plan = model.solve(), model.plan
    decoding = plan.compute.decoding  # Unlike `learn`, this decodes while it holds a solution.
    decoding.adjust(-min(2 * plan.memory["statistics"], decoding.allowance / 2))
    release_freed_memory()
    verdicts = np.full(len(items), -1, VERDICT)
    reading = process(items, plan.settings.preprocessing, model.encode, plan.compute)
    with closing(reading):
        outcomes = enumerate(with_bar(reading, len(items), "Auditing", show=progress))
        for chunk in batched(outcomes, CHUNK):
            rows = []
            for place, (item, sample_id, row, problem) in chunk:
                if row and (entry := model.ledger.entry(sample_id)):
                    given = model.known_class(str(item.label))
                    classes = np.array([[entry.label, -1 if given is None else given]])
                    rows.append(row | {"place": np.array([place]), "classes": classes})
                else:
                    skipped.append(Skipped(item.path, problem or "it changed during the audit"))
            if batch := join(rows):
                # The two differ only for a picture that has two labels.
                held, given = batch["classes"].T
                scores = _left_out_scores(solution, batch["features"], held)
                verdicts["suggested"][batch["place"]] = scores.argmax(1)
                verdicts["log_odds"][batch["place"]] = _log_odds_against(scores, given)
    return verdicts


def _left_out_scores(solution: Solution, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each image's logits from a model that never learnt it."""
    ((weight, blend, statistics),) = solution.branches
    assert isinstance(blend, Blend)
    counts = statistics.counts
    scores = np.zeros((len(labels), len(counts)))
    rest, alone = np.flatnonzero(counts[labels] > 1), np.flatnonzero(counts[labels] == 1)
    scores[alone] = weight * blend.linear.scores(features[alone])
    if len(rest):
        tested = scored_without(blend, statistics, features[rest], labels[rest], rest)
        scores[rest] = weight * tested.scores
    scores[alone, labels[alone]] = -np.inf  # Without it, its class is not there.
    return scores


def _log_odds_against(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Where a label has no score, as with a slip of the pen, the odds on the likeliest class."""
    is_own = labels[:, None] == np.arange(scores.shape[1])
    has_none = ~(is_own & np.isfinite(scores)).any(1)
    is_own[has_none] = scores[has_none].argmax(1)[:, None] != np.arange(scores.shape[1])
    own, others = (np.where(mask, scores, -np.inf) for mask in (is_own, ~is_own))
    return np.logaddexp.reduce(others, 1) - np.logaddexp.reduce(own, 1)
