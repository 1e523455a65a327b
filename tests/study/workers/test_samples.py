"""Several samples of each prompt, drawn, selected and scored."""

import pytest

from study.actions import queueing, states
from study.actions.imported_scores import import_scores
from study.errors import UserError
from study.models import Candidate, Output
from study.queries import availability, job_status, missing_work, scoring
from tests.study.workers.test_jobs import ONE_PROMPT, choosing, save_greys
from tests.support.drawing import PLAIN


def chosen(study):
    outputs = Output.objects.filter(method__study=study, method__name="best").order_by("sample")
    return [(one.selection["index"], [rival["index"] for rival in one.selection["candidates"]]) for one in outputs]


def test_samples_take_the_next_seeds_and_share_candidates(apply, generate, tmp_path):
    save_greys(tmp_path, {})
    methods = {"plain": PLAIN, "best": {"kind": "select", "from": "plain", "candidates": 2, "scorer": "psnr"}}
    generate(apply(methods, **ONE_PROMPT))
    study = apply(methods, voting={"samples": 3}, **ONE_PROMPT)
    assert availability.missing(study) == {"plain": {"absent": 1}, "best": {"absent": 3}}
    assert missing_work.estimate(study).images == {"plain": 4}
    generate(study)
    seeds = study.methods.get(name="plain").outputs.order_by("sample").values_list("candidate__provenance__seed")
    assert list(seeds) == [(0,), (1,), (2,)] and Candidate.objects.count() == 6
    assert [field for _, field in chosen(study)] == [[0, 3], [1, 4], [2, 5]]
    assert availability.missing(study) == {"plain": {}, "best": {}} and not queueing.queue_generation(study)


def test_imported_candidates_are_shared_out_and_one_failed_sample_costs_no_other(apply, generate, tmp_path):
    save_greys(tmp_path, {f"own/1/{index}": level for index, level in enumerate([90, 0, 30, 200, 0, 99])})
    study = generate(apply(choosing("own"), voting={"samples": 3}, **ONE_PROMPT))
    assert chosen(study) == [(0, [0, 3]), (5, [2, 5])]
    assert "Every candidate is blank" in job_status.failures(study)[0].reason
    assert availability.missing(study) == {"own": {"blank": 1}, "best": {"failed": 1}}
    states.open_study(study)
    assert list(study.items.order_by("sample").values_list("sample", "status")) == [(0, "identical"), (2, "live")]


def test_imported_scores_must_name_their_sample(apply, tmp_path):
    save_greys(tmp_path, {"a/1/0": 10, "a/1/1": 20, "b/1/0": 30, "b/1/1": 40})
    study = apply({name: {"kind": "import", "folder": name} for name in "ab"}, voting={"samples": 2}, **ONE_PROMPT)
    file = tmp_path / "mine.csv"
    for text in ("id,method,score\n1,a,3\n", "id,method,sample,score\n1,a,2,3\n"):
        file.write_text(text)
        with pytest.raises(UserError, match="a number from 0 to 1 in a column called sample"):
            import_scores(study, file)
    file.write_text("id,method,sample,score\n1,a,0,3\n1,a,1,5\n1,b,1,1\n")
    import_scores(study, file)
    assert scoring.means(study, "mine") == {"a": {"value": 4, "images": 2}, "b": {"value": 1, "images": 1}}
