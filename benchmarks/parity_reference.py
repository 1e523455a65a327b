"""Scores cases with the authors' `image-reward` package. benchmarks.parity runs this in that package's environment.

Usage: parity_reference.py FOLDER CASES SCORES. If FOLDER has no ImageReward.pt, the package's own model is saved there
with random weights first, so that the names and shapes in the file owe nothing to our loader.
"""

import json
import sys
import time
from pathlib import Path

import ImageReward
import torch
from ImageReward.ImageReward import ImageReward as Model
from PIL import Image


@torch.no_grad()
def save_random(folder: Path) -> None:
    model = Model(med_config=str(folder / "med_config.json"))
    torch.manual_seed(0)
    # Strong enough that every weight, and both inputs, show in the score.
    for name, weight in model.named_parameters():
        if weight.dim() > 1:
            weight.normal_(std=weight[0].numel() ** -0.5)
        else:
            weight.normal_(mean=float(name.endswith("weight")), std=0.05)
    torch.save(model.state_dict(), folder / "ImageReward.pt")


@torch.no_grad()
def main(folder: Path, cases: Path, scores: Path) -> None:
    if not (folder / "ImageReward.pt").exists():
        save_random(folder)
    model = ImageReward.load(str(folder / "ImageReward.pt"), device="cpu", med_config=str(folder / "med_config.json"))
    inputs = [(text, Image.open(path)) for text, path in json.loads(cases.read_text())]
    model.score(*inputs[0])
    start = time.perf_counter()
    values = [model.score(text, image) for text, image in inputs]
    scores.write_text(json.dumps({"scores": values, "seconds": time.perf_counter() - start}))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
