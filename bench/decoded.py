"""Images a second of `adapt` on grocery photos that are decoded already, its commit included."""

import common

from edge_cl import Learner
from edge_cl.benchmark.image_files import read_folders


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    first, second = read_folders(arguments.data / "grocery", 224)
    with common.scratch() as model:
        learner = Learner(model, device=arguments.device)
        learner.learn(*next(first.batches(len(first))))  # Starts torch, and fills the buffer.
        report = learner.learn(*next(second.batches(len(second))))
    common.Results("decoded", ("device",)).add(
        device=arguments.device, images_per_second=report.learned / report.seconds
    )


if __name__ == "__main__":
    main()
