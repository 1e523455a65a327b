"""What raters answered in the practice and the survey. Free text may say who wrote it, so it is for editors."""

from django.http import Http404, HttpResponse
from django.utils.http import content_disposition_header

from study.console.pages import Request, show, study_page
from study.models import Role, Study
from study.queries import responses

MOST_TEXTS = 200


@study_page()
def answers(request: Request, study: Study) -> HttpResponse:
    questions = []
    for tally in responses.survey_tallies(study):
        given, total = list(tally.given.items()), tally.given.total()
        shown = given[::-1][:MOST_TEXTS] if tally.is_free else given
        rows = [(answer, count, count / total if total else None) for answer, count in shown]
        questions.append({"tally": tally, "total": total, "rows": rows, "is_cut": len(shown) < len(given)})
    context = {"versions": responses.versions(study), "trials": responses.difficulties(study), "questions": questions}
    return show(request, "answers", "Practice and survey answers", tab="raters", **context)


@study_page(see=Role.EDITOR)
def download(request: Request, study: Study, what: str) -> HttpResponse:
    from study.publish.exports import responses as exports  # It brings polars, which serving raters does without.

    export = {"survey": exports.export_survey, "practice": exports.export_practice}.get(what)
    if export is None:
        raise Http404
    headers = {"Content-Disposition": content_disposition_header(True, f"{study}-{what}.csv")}
    return HttpResponse(export(study), content_type="text/csv; charset=utf-8", headers=headers)
