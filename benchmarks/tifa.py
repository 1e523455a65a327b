"""TIFA on diverse-1k questions with the real BLIP model: ours against one model call per question.

Both sides run in single precision on the same device, warmed up, and must give the same free and chosen answers.
"""

import argparse
import json
import os
import random
import sys
import time
from collections import defaultdict
from pathlib import Path

import torch
from PIL import Image
from skimage import data
from transformers import AutoModel, AutoTokenizer, BlipForQuestionAnswering, BlipImageProcessorPil

from generation.contract import JSON, Prompt
from generation.devices import best_device
from generation.scorers.catalog import TifaSettings
from generation.scorers.judge import Judge

Item = tuple[Prompt, Image.Image]
Answers = list[tuple[str, str]]


class OneCallPerQuestion:
    """TIFA as its authors run it, on stock transformers classes."""

    def __init__(self) -> None:
        settings, self.device = TifaSettings.model_validate({}), best_device()
        self.vqa = BlipForQuestionAnswering.from_pretrained(settings.model).to(self.device)
        self.tokenizer = AutoTokenizer.from_pretrained(settings.model)
        self.processor = BlipImageProcessorPil.from_pretrained(settings.model)
        self.sbert = AutoModel.from_pretrained(settings.matching_model).to(self.device)
        self.sbert_tokenizer = AutoTokenizer.from_pretrained(settings.matching_model)

    @torch.no_grad()
    def answer(self, image: Image.Image, question: JSON) -> tuple[str, str]:
        tokens = self.tokenizer(question["question"], return_tensors="pt").to(self.device)
        pixels = self.processor(image, return_tensors="pt").pixel_values.to(self.device)
        written = self.vqa.generate(tokens.input_ids, pixels, tokens.attention_mask, max_length=50)
        free = self.tokenizer.batch_decode(written, skip_special_tokens=True)[0]
        return free, self.choose(free, question["choices"])

    def choose(self, free: str, choices: list[str]) -> str:
        return free if free in choices else choices[(self.embed(choices) @ self.embed([free]).T).argmax()]

    def embed(self, texts: list[str]) -> torch.Tensor:
        tokens = self.sbert_tokenizer(texts, padding=True, return_tensors="pt").to(self.device)
        mask = tokens.attention_mask[..., None]
        return torch.nn.functional.normalize((self.sbert(**tokens)[0] * mask).sum(1) / mask.sum(1))

    def answers(self, items: list[Item]) -> Answers:
        return [self.answer(image, question) for prompt, image in items for question in prompt.questions]


def our_answers(judge: Judge, items: list[Item]) -> Answers:
    scores = judge.score("tifa", {}, items)
    return [(answer["free"], answer["chosen"]) for scored in scores for answer in scored.details["answers"]]


def draw_items(questions: Path, count: int, seed: int) -> list[Item]:
    """Random prompts, each with an image of its own: a crop of one of scikit-image's photos."""
    by_prompt = defaultdict(list)
    for record in json.loads(questions.read_bytes()):
        by_prompt[record["caption"]].append(record)
    photos, draw = [data.astronaut(), data.coffee(), data.chelsea(), data.rocket()], random.Random(seed)
    items = []
    for text in draw.sample(sorted(by_prompt), min(count, len(by_prompt))):
        photo = draw.choice(photos)[draw.randrange(60) :, draw.randrange(60) :]
        items.append((Prompt(text, by_prompt[text]), Image.fromarray(photo).resize((512, 512))))
    return items


def measure(items: list[Item]) -> JSON:
    judge, baseline = Judge(), OneCallPerQuestion()
    sides = {"ours": lambda batch: our_answers(judge, batch), "baseline": baseline.answers}
    # No answer is among these choices, so the sentence encoder loads before the clock starts.
    warm_up = Prompt("", [{"question": "what is this?", "choices": ["a kazoo", "a yurt"], "answer": "a yurt"}])
    answers, seconds, cpu = {}, {}, {}
    for side, run in sides.items():
        run([(warm_up, items[0][1])])
        start, start_cpu = time.perf_counter(), time.process_time()
        answers[side] = run(items)
        seconds[side], cpu[side] = time.perf_counter() - start, time.process_time() - start_cpu
    return {
        "device": best_device().type,
        "threads": torch.get_num_threads(),
        "images": len(items),
        "questions": len(answers["baseline"]),
        "identical": sum(a == b for a, b in zip(answers["ours"], answers["baseline"], strict=True)),
        "seconds": {side: round(value, 2) for side, value in seconds.items()},
        "cpu_ratio": round(cpu["baseline"] / cpu["ours"], 2),
        "ratio": round(seconds["baseline"] / seconds["ours"], 2),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--prompts", type=int, default=12, help="how many prompts to draw")
    parser.add_argument("--seed", type=int, default=0)
    default = Path(os.environ.get("DIPTYCH_TEST_DATA", "."), "diverse-1k", "1k_qa.json")
    parser.add_argument("--questions", type=Path, default=default, help="diverse-1k's 1k_qa.json")
    options = parser.parse_args()
    if not options.questions.is_file():
        parser.error(f"{options.questions} does not exist; pass --questions or set DIPTYCH_TEST_DATA")
    if options.prompts < 1:
        parser.error("--prompts must be at least 1")
    result = measure(draw_items(options.questions, options.prompts, options.seed))
    summary = "{ratio}× as fast on {images} images; {identical} of {questions} answers are identical."
    print(json.dumps(result) if options.json else summary.format(**result))
    return 0 if result["identical"] == result["questions"] else 1


if __name__ == "__main__":
    sys.exit(main())
