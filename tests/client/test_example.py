"""The training loop in examples/, with simulated raters who vote while it trains."""

import re
import runpy
from pathlib import Path

import diptych as client

EXAMPLE = Path(__file__).parents[2] / "examples/training_loop.py"


def test_each_checkpoint_joins_the_study_and_its_win_rate_comes_back(transactional_db, visitor, monkeypatch, capsys):
    from generation.shapes import train
    from study.models import Study

    def train_while_raters_vote(*arguments, train_denoiser=train.train_denoiser):
        if Study.objects.get().state == "open":
            rater = visitor("training").join()
            while rater.trial:
                rater.answer("left")
        train_denoiser(*arguments)

    monkeypatch.setattr(train, "train_denoiser", train_while_raters_vote)
    runpy.run_path(str(EXAMPLE))["main"](checkpoints=2, steps=1, size=2)
    first, second = client.connect().study("training").results()["comparisons"]
    assert [(row["a"], row["b"]) for row in (first, second)] == [("step-1", "start"), ("step-2", "start")]
    assert first["wins"] + first["losses"] > 0
    printed = re.findall(r"(step-\d) wins (\d+%)", capsys.readouterr().out)
    assert printed == [("step-1", f"{first['overall_win_rate']:.0%}")]
