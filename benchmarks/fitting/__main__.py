"""`python -m benchmarks.fitting` rewrites recognition/dense/weights. It takes about half an hour and 8 GB."""

import argparse
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from benchmarks.fitting import calibration, corpus, first_pass, stages


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--groups", type=int, default=56, help=f"of {corpus.GROUP} generated objects each")
    parser.add_argument("--steps", type=int, default=16_000, help="of gradient descent, for each network")
    options, rng = parser.parse_args(), np.random.default_rng(0)
    with ProcessPoolExecutor() as pool:
        groups = list(pool.map(corpus.make_group, range(options.groups)))
    first_pass.fit(groups, first_pass.sample_windows(groups, rng), options.steps, rng)
    judged = options.groups * 3 // 4
    stages.fit([trial for group in groups[:judged] for trial in stages.start_trials(group, rng)], options.steps, rng)
    calibration.calibrate(groups[judged:])
    calibration.measure_company(groups[judged:])


if __name__ == "__main__":
    main()
