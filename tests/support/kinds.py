"""make_study's keywords for the kinds of study that the vote page can ask."""

import json

from study.models import Trial

MIXED = {
    "photos": "photos",
    "criteria": {
        "quality": {"question": "Which looks better?", "show_prompt": False},
        "edit": {"question": "Which edit is better?", "kind": "graded", "show_reference": True},
        "order": {"question": "Put them in order.", "kind": "rank"},
    },
}
RANKING = {
    "methods": 4,
    "photos": "photos",
    "voting": {"methods_per_trial": 4},
    "criteria": {"order": {"question": "Put them in order.", "kind": "rank", "show_reference": True}},
}
BEST_OF_SIX = {"methods": 6, "voting": {"methods_per_trial": 6, "allow_ties": True, "allow_both_bad": True}}
LABELS = ["Does not match at all", "Has significant discrepancies", "Has minor ones", "Nearly exact", "Exact"]
RATING = {"criteria": {"fit": {"question": "How well does it fit the text?", "kind": "scale", "labels": LABELS}}}


def stored_answers():
    return [json.loads(trial.answers) for trial in Trial.objects.votes().order_by("position")]
