"""Times arena-rank on the votes in a CSV file. It runs in the peer's own environment and prints JSON."""

import json
import sys
import time

import numpy as np
import pandas as pd
from arena_rank.models.bradley_terry import BradleyTerry
from arena_rank.utils.data_utils import PairDataset


def main(path: str, repeats: int) -> None:
    votes = pd.read_csv(path, usecols=["model_a", "model_b", "winner"])
    seconds, cpu = [], []
    for _ in range(repeats + 1):
        start, start_cpu = time.perf_counter(), time.process_time()
        dataset = PairDataset.from_pandas(votes)
        model = BradleyTerry(n_competitors=len(dataset.competitors))
        found = model.compute_ratings_and_cis(dataset, significance_level=0.05)
        elo, _ = np.asarray(found["ratings"]), np.asarray(found["rating_upper"])  # JAX is asynchronous until asked.
        seconds.append(time.perf_counter() - start)
        cpu.append(time.process_time() - start_cpu)
    ratings = dict(zip(found["competitors"], elo.tolist(), strict=True))
    # The first run compiles, and does not count.
    print(json.dumps({"seconds": min(seconds[1:]), "cpu": min(cpu[1:]), "elo": ratings}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
