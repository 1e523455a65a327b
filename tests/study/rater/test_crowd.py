"""Many raters at once, through the real server."""

import json
import re
from pathlib import Path

from benchmarks import balance, crowd, stage


def test_simultaneous_raters_who_dawdle_and_leave_keep_the_study_balanced(diptych):
    result = balance.measure(diptych, balance.QUICK)
    assert (result["lost"], result["doubled"], result["miscounted_pairs"]) == (0, 0, 0)
    assert result["abandoned_trials"] > 0
    assert result["worst_share_error"] <= 0.02
    assert result["largest_lead"] <= 3  # The raters' first hands alone hold more trials than this small deck has items.
    assert result["sides_p"] > 1e-6  # Sides come from the system's randomness, which takes no seed.

    rows = stage.query(diptych, "SELECT ticket, answers FROM study_trial WHERE answers <> ''")
    stored = {ticket: json.loads(answers) for ticket, answers in rows}
    stored.popitem()
    stage.query(diptych, "UPDATE study_item SET dealt = dealt + 1 WHERE id = (SELECT min(id) FROM study_item)")
    assert stage.audit(diptych, stored | {-1: [0]}) == {"lost": 1, "doubled": 1, "miscounted_pairs": 1}


def test_simulated_raters_ask_for_trials_when_the_page_would():
    script = (Path(__file__).parents[3] / "study/static/study/hand.js").read_text()
    constants = {name: int(value) for name, value in re.findall(r"const (\w+) = ([\d_]+);", script)}
    assert (constants["REFILL_AT"], constants["REFRESH_MS"]) == (crowd.REFILL_AT, 1000 * crowd.REFRESH_S)
