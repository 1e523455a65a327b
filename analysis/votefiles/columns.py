"""Which of a file's columns stand for ours."""

import re
from collections import defaultdict
from collections.abc import Mapping

from analysis.errors import InputError
from analysis.tables import column_name

# The names that each column goes by, most trusted first.
NAMES = {
    "rater": (
        *("rater", "rater_id", "worker", "worker_id", "judge", "annotator", "annotator_id"),
        *("participant", "participant_id", "user", "user_id"),
    ),
    "prompt": ("prompt", "prompt_id", "question_id", "caption", "prompt_text"),
    "left": ("left", "model_a", "method_a", "left_model", "left_method"),
    "right": ("right", "model_b", "method_b", "right_model", "right_method"),
    "choice": ("choice", "winner", "vote", "vote_type", "preference"),
    "margin": ("margin",),
    "method": ("method", "model", "system", "method_name", "model_name"),
    "rating": ("rating", "score", "human_rating", "human_score"),
    "rank": ("rank", "ranking"),
    "picked": ("picked", "chosen", "selected", "best"),
    "trial": ("trial", "trial_id"),
    "place": ("place",),
    "rating_min": ("rating_min",),
    "rating_max": ("rating_max",),
    "sample": ("sample",),
    "category": ("category",),
    "criterion": ("criterion", "criteria"),
    "response_ms": ("response_ms",),
    "excluded": ("excluded",),
    "comparison_a": ("comparison_a",),
    "live": ("live",),
    "planned_votes": ("planned_votes",),
    "simulated": ("simulated",),
    "method_order": ("method_order",),
    "baseline": ("baseline",),
    "votes_per_pair": ("votes_per_pair",),
}
VOTE = ("left", "right", "choice")
VALUES = ("rating", "rank", "picked")
# Either of the first two marks an export of ours. In other files, the rest could mean anything.
EXPORTED, OURS_ALONE = ("comparison_a", "method_order"), ("baseline", "votes_per_pair")
PROMPT_IDS, PROMPT_TEXTS = ("prompt_id", "question_id"), ("prompt_text", "caption")

# Each spelling of a name. Mechanical Turk puts a word before the names of a task's own columns.
SPELLINGS = {
    prefix + name.replace("_", gap): name
    for prefix in ("", "input.", "answer.")
    for names in NAMES.values()
    for name in names
    for gap in ("_", " ", "-", "")
}


def given_names(columns: Mapping[str, str]) -> dict[str, str]:
    names = {column_name(ours): column_name(theirs) for ours, theirs in columns.items()}
    for ours in names:
        if ours not in NAMES:
            raise InputError(f"“{ours}” is not a column of a vote file. They are {', '.join(NAMES)}.")
    if len(set(names.values())) < len(names):
        raise InputError("Each of the file's columns can stand for only one of ours.")
    return names


def sources(present: list[str], given: Mapping[str, str], file: str) -> dict[str, str]:
    """The file's name for each of our columns that it has, and for a second column about the prompt, if any."""
    free = {SPELLINGS[each]: each for each in reversed(present) if each in SPELLINGS and each not in given.values()}
    found = {}
    for ours, names in NAMES.items():
        candidates = [given[ours]] if given.get(ours) in present else [free[name] for name in names if name in free]
        if candidates:
            found[ours] = candidates[0]
    found = _of_use(found, given)
    if not (all(ours in found for ours in VOTE) or ("method" in found and any(ours in found for ours in VALUES))):
        _refuse_one_row_per_rater(present, found, file)
        raise InputError(_lacking(present, found, given, file))
    for ours, names in (("prompt_id", PROMPT_IDS), ("prompt_text", PROMPT_TEXTS)):
        others = [free[name] for name in names if name in free and free[name] != found.get("prompt")]
        if others:
            found[ours] = others[0]
    return found


def _of_use(found: dict[str, str], given: Mapping[str, str]) -> dict[str, str]:
    """Without the columns that only share a name with ours, such as a model's score beside a rater's rank."""
    values = [ours for ours in VALUES if ours in found]
    named = [ours for ours in values if ours in given] or [ours for ours in values if SPELLINGS[found[ours]] == ours]
    unused = {ours for ours in values if named and ours not in named}
    if not any(ours in found for ours in EXPORTED):
        unused |= set(OURS_ALONE) - set(given)
    voted, marked = all(ours in found for ours in VOTE), "method" in found and bool(values)
    if voted and not marked:
        unused |= {"method", *VALUES}
    elif marked and not voted:
        unused |= {*VOTE, "margin"}
    if not marked or not {"rank", "picked"} & set(values) - unused:
        unused |= {"trial", "place"}
    return {ours: theirs for ours, theirs in found.items() if ours not in unused}


def _lacking(present: list[str], found: Mapping[str, str], given: Mapping[str, str], file: str) -> str:
    ours, shapes = next(name for name in VOTE if name not in found), ""
    if "left" not in found and "right" not in found:
        if any(name in found or name in given for name in ("method", *VALUES)):
            ours = next((name for name in VALUES if name in given), "rating") if "method" in found else "method"
        shapes = " A row holds left, right and choice; or a method with its rating, its rank, or whether it was picked."
    return (
        f"{file} has no column called “{given.get(ours, ours)}”. Its columns are {', '.join(present)}.{shapes} "
        f"Say which to use, as in --columns {ours}=NAME."
    )


def _refuse_one_row_per_rater(present: list[str], found: Mapping[str, str], file: str) -> None:
    """Surveys and Mechanical Turk give a column to each question, as in Answer.q1 and Answer.q2."""
    series = defaultdict(list)
    for column in present:
        series[re.sub(r"\d+", "#", column)].append(column)
    for pattern, columns in series.items():
        answers = re.match(r"answer|q(uestion)?\W?_?#|(choice|vote|winner|preference|pair|rating|rank)\W?_?#", pattern)
        # Answer_1 and answer_2 beside a winner are the two outputs, not two questions.
        if len(columns) > 1 and answers and "choice" not in found:
            raise InputError(
                f"{file} has several answers in each row ({columns[0]}, {columns[1]}), but one vote to a row is "
                "needed. Reshape it so that each row has a rater, a prompt, the left and right methods, and one "
                "choice; or one method with its rating or rank."
            )
