"""A stored study with several criteria, grids, a reference, a practice, a survey and earlier votes."""

import re

import requests

from tests.support.practice import example, write_pictures
from tests.support.studies import Visitor, write_study

SLUG = "designs"
RULES = {
    "image_size": 64,
    "photos": "sources",
    "criteria": {
        "order": {"question": "Which look best?", "kind": "rank", "show_prompt": False},
        "edit": {"question": "Which follows the text?", "show_reference": True},
    },
    "voting": {"methods_per_trial": 3, "samples": 2, "grid": True, "votes_per_pair": 3},
    "practice": {"trials": [example([1, 2], criterion="order")]},
    "survey": {"questions": [{"when": "before", "question": "What do you do?"}]},
}
EARLIER_VOTES = "rater,prompt,method,rank\nr1,p1,alpha,1\nr1,p1,beta,3\nr1,p1,gamma,2\n"


def add(diptych):
    """Add the study to a served installation, and return what a later release must find."""
    folder = diptych.folder / SLUG
    write_pictures(folder)
    diptych.run("apply", write_study(folder, slug=SLUG, prompts=4, methods=3, **RULES))
    diptych.run("open", SLUG)
    (folder / "pilot.csv").write_text(EARLIER_VOTES)
    diptych.run("votes", "import", SLUG, folder / "pilot.csv", "--criterion", "order")
    _admitted(diptych).work(lambda shown: ["231", "2"])
    halfway = _admitted(diptych).work(lambda shown: ["123", "3"], most=2)
    return {
        "cookies": halfway.client.cookies.get_dict(path=f"/s/{SLUG}/"),
        "cards": halfway.hand()["cards"],
        "survey": diptych.run("raters", "survey", SLUG),
        "practice": diptych.run("raters", "practice", SLUG),
    }


def _admitted(diptych):
    rater = Visitor(requests.Session(), SLUG, diptych.url).join()
    for action, fields in [
        ("survey", {re.search(r'<textarea[^>]* name="([^"]+)"', rater.page)[1]: "I paint"}),
        ("practice", {"choice": "12"}),
        ("practice", {"next": "yes"}),
    ]:
        hidden = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', rater.page))
        rater.page = rater.client.post(rater.url + action, hidden | fields).text
    return rater
