"""The six methods of the ImageSelect study on diverse-1k prompts, scoring included: ours against stock pipelines.

Stable Diffusion and ImageReward have random weights; TIFA's models are real. Both sides run in the same precision,
warmed up, and must give the same images and scores. With random weights every Attend-and-Excite refinement that
cannot reach its threshold runs to its cap, on both sides.
"""

import argparse
import json
import os
import re
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from PIL.Image import Image

from benchmarks import checkpoints
from benchmarks.grid_baseline import Careful, Separate
from benchmarks.grid_models import SIZES, stable_diffusion
from benchmarks.tifa import draw_items
from generation.contract import JSON, Prompt
from generation.devices import best_device
from generation.painter import Painter
from generation.recipes import plan
from generation.scorers.judge import Judge

KINDS = {"sample": {}, "composable": {}, "structure": {"parser": "light"}, "attend-excite": {}}
BASELINES = {"separate": Separate, "careful": Careful}
# Mean difference between images, in levels out of 255, and largest difference between the scores of one image.
TOLERANCE = {"cpu": {"levels": 0.05, "image-reward": 0.01}, "gpu": {"levels": 8.0, "image-reward": 0.2}}


@dataclass(frozen=True)
class Study:
    prompts: list[Prompt]
    settings: JSON
    scorers: dict[str, JSON]
    candidates: int


@dataclass
class Outcome:
    """By method: one image for each prompt or, for a selector, every candidate and its score."""

    images: dict[str, list[Image]] = field(default_factory=dict)
    scores: dict[str, list[float]] = field(default_factory=dict)
    seconds: Counter[str] = field(default_factory=Counter)

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        wall, cpu = time.perf_counter(), time.process_time()
        yield
        self.seconds.update({stage: time.perf_counter() - wall, f"{stage}_cpu": time.process_time() - cpu})


def run_ours(study: Study, painter: Painter, judge: Judge) -> Outcome:
    outcome = Outcome()
    pool = [(prompt, seed) for prompt in study.prompts for seed in range(study.candidates)]
    with outcome.timing("drawing"):
        wanted = {
            kind: [json.dumps([plan(kind, study.settings | own, prompt), 0]) for prompt in study.prompts]
            for kind, own in KINDS.items()
        }
        candidates = [json.dumps([plan("sample", study.settings, prompt), seed]) for prompt, seed in pool]
        wanted |= dict.fromkeys(study.scorers, candidates)
        # As in a study, equal recipes and seeds are drawn once.
        keys = list(dict.fromkeys(key for own in wanted.values() for key in own))
        drawn = {keys[index]: one.image for index, one in painter.draw([tuple(json.loads(key)) for key in keys])}
        outcome.images = {method: [drawn[key] for key in own] for method, own in wanted.items()}
    with outcome.timing("scoring"):
        for name, settings in study.scorers.items():
            items = [(prompt, image) for (prompt, _), image in zip(pool, outcome.images[name], strict=True)]
            outcome.scores[name] = [scored.value for scored in judge.score(name, settings, items)]
    return outcome


def run_baseline(study: Study, baseline: Separate) -> Outcome:
    outcome = Outcome()
    pool = [(prompt, seed) for prompt in study.prompts for seed in range(study.candidates)]
    with outcome.timing("drawing"):
        shared = baseline.draw("sample", study.settings, pool) if baseline.shares_candidates else []
        for name in study.scorers:
            outcome.images[name] = shared or baseline.draw("sample", study.settings, pool)
        for kind, own in KINDS.items():
            if shared and kind == "sample":
                outcome.images[kind] = shared[:: study.candidates]
            else:
                outcome.images[kind] = baseline.draw(kind, study.settings | own, [(one, 0) for one in study.prompts])
    with outcome.timing("scoring"):
        for name in study.scorers:
            items = [(prompt, image) for (prompt, _), image in zip(pool, outcome.images[name], strict=True)]
            outcome.scores[name] = baseline.score(name, items)
    return outcome


def compare(ours: Outcome, theirs: Outcome) -> JSON:
    levels = {
        method: float(np.abs(np.array(images, float) - np.array(theirs.images[method])).mean((1, 2, 3)).max())
        for method, images in ours.images.items()
    }
    gaps = {name: np.abs(np.subtract(values, theirs.scores[name])) for name, values in ours.scores.items()}
    tolerance = TOLERANCE["cpu" if best_device().type == "cpu" else "gpu"]
    # A change of one level can tip an answer about an image of noise, so a few TIFA scores may differ.
    agree = gaps["image-reward"].max() <= tolerance["image-reward"] and gaps["tifa"].mean() <= 0.05

    def ratio(*stages: str) -> float:
        return round(sum(theirs.seconds[s] for s in stages) / sum(ours.seconds[s] for s in stages), 2)

    return {
        "image_difference": {method: round(value, 3) for method, value in levels.items()},
        "score_difference": {name: round(float(values.max()), 5) for name, values in gaps.items()},
        "equal": bool(agree and max(levels.values()) <= tolerance["levels"]),
        "seconds": {
            side: {stage: round(value, 1) for stage, value in outcome.seconds.items()}
            for side, outcome in (("ours", ours), ("baseline", theirs))
        },
        "drawing_ratio": ratio("drawing"),
        "scoring_ratio": ratio("scoring"),
        "cpu_ratio": ratio("drawing_cpu", "scoring_cpu"),
        "ratio": ratio("drawing", "scoring"),
    }


def measure(options: argparse.Namespace, scratch: Path) -> JSON:
    prompts = [prompt for prompt, _ in draw_items(options.questions, options.prompts, options.seed)]
    words = {word for prompt in prompts for word in re.findall("[a-z]+", prompt.text.lower())}
    model, reward = str(scratch / "model"), scratch / "reward"
    stable_diffusion(SIZES[options.size], sorted(words)).save_pretrained(model)
    scorers = {"tifa": {}, "image-reward": checkpoints.image_reward(reward, full_size=True)}
    painter, judge = Painter(), Judge()

    # No answer is among these choices, so the sentence encoder loads before the clock starts.
    question = {"question": "what is this?", "choices": ["a kazoo", "a yurt"], "answer": "a yurt"}
    warm_up = Study([Prompt("softly", [question])], {"model": model, "steps": 1}, scorers, candidates=1)
    run_ours(warm_up, painter, judge)

    study = Study(prompts, {"model": model, "steps": options.steps}, scorers, options.candidates)
    setting = {name: getattr(options, name) for name in ("size", "prompts", "candidates", "steps")}
    setting |= {"device": best_device().type, "threads": torch.get_num_threads()}
    ours, against = run_ours(study, painter, judge), {}
    for name in [options.baseline] if options.baseline else BASELINES:
        baseline = BASELINES[name](model, reward)
        run_baseline(warm_up, baseline)
        against[name] = compare(ours, run_baseline(study, baseline))
    ratios = {
        key: against.get(name, {}).get("ratio") for key, name in (("ratio", "separate"), ("careful_ratio", "careful"))
    }
    return setting | {"against": against, "equal": all(found["equal"] for found in against.values())} | ratios


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--size", choices=SIZES, default="small", help="full is Stable Diffusion 1.4's: for a GPU")
    parser.add_argument("--prompts", type=int, default=3, help="how many prompts to draw")
    parser.add_argument("--baseline", choices=BASELINES, help="run only this one, to save time")
    parser.add_argument("--candidates", type=int, default=10)
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0, help="chooses the prompts")
    default = Path(os.environ.get("DIPTYCH_TEST_DATA", "."), "diverse-1k", "1k_qa.json")
    parser.add_argument("--questions", type=Path, default=default, help="diverse-1k's 1k_qa.json")
    options = parser.parse_args()
    if not options.questions.is_file():
        parser.error(f"{options.questions} does not exist; pass --questions or set DIPTYCH_TEST_DATA")
    if min(options.prompts, options.candidates, options.steps) < 1:
        parser.error("--prompts, --candidates and --steps must be at least 1")
    with tempfile.TemporaryDirectory() as scratch:
        result = measure(options, Path(scratch))
    summary = "{}: {ratio}× as fast (drawing {drawing_ratio}×, scoring {scoring_ratio}×). Equal results: {equal}."
    lines = [summary.format(f"Against the {name} script", **found) for name, found in result["against"].items()]
    print(json.dumps(result) if options.json else "\n".join(lines))
    return 0 if result["equal"] else 1


if __name__ == "__main__":
    sys.exit(main())
