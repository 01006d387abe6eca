"""What CN-DPM's shortened schedule costs, on 4,000 CIFAR-100 training images of four tasks.

Each task gets one expert. An answer is right if the image goes to its task's expert, and that
expert's classifier knows it; the two are scored apart, on other training images.
"""

import common
import numpy as np
import torch

from edge_cl.benchmark.image_files import read_folders
from edge_cl.published.cndpm import ExpertMixture
from edge_cl.published.contract import Setup, as_inputs

TASKS, TAUGHT, ASKED = 4, 1000, 250
SCHEDULES = {"short": (300, 200), "published": (4000, 1000)}


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("schedules", nargs="*", default=["short"])
    arguments = parser.parse_args()
    train, rng = read_folders(arguments.data / "cifar100", 32).train, np.random.default_rng(0)
    tasks = []
    for classes in rng.permutation(100).reshape(-1, 5)[:TASKS]:
        own = train.of_classes(classes)
        tasks.append(next(own.pick(rng.permutation(len(own))).batches(TAUGHT + ASKED)))
    for name in arguments.schedules:
        autoencoder, classifier = SCHEDULES[name]
        recipe = ExpertMixture(
            latent_samples=1, autoencoder_steps=autoencoder, classifier_steps=classifier
        )
        learner, routed, known = recipe.build(Setup(100, TAUGHT)), [], []
        for images, labels in tasks:
            learner.short_term = list(zip(images[:TAUGHT], labels[:TAUGHT].tolist(), strict=True))
            learner._add_expert()
        for task, (images, labels) in enumerate(tasks):
            with torch.no_grad():
                inputs = as_inputs(images[TAUGHT:], "cpu")
                _, costs, classes = zip(
                    *learner._answers(learner.experts, inputs, torch.Generator()), strict=True
                )
            routed.append((torch.stack(costs).argmin(0) == task).float().mean().item())
            known.append((classes[task].argmax(1).numpy() == labels[TAUGHT:]).mean())
        common.Results("cndpm_schedule", ("schedule",)).add(
            schedule=name,
            right_expert=np.round(routed, 2).tolist(),
            right_class_given_expert=np.round(known, 2).tolist(),
        )


if __name__ == "__main__":
    main()
