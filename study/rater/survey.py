"""The survey's two pages. Every question may be left out, and a completion code never waits for an answer."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse, QueryDict
from django.utils.translation import gettext as _

from study.actions import endings, surveys
from study.common.hashing import digest
from study.config.survey import Question, When
from study.models import Rater, Study
from study.rater.pages import for_rater, links, see, show

# A rater's request may hold 16 KiB, and a character takes up to three bytes of it.
LONGEST_ANSWER, LONGEST_PAGE = 1000, 4000


class FreeText(forms.CharField):
    """Browsers count a line break as one character, and send two."""

    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")


class SurveyForm(forms.Form):
    """A field is named after its question's words, so that no answer can end up under another question."""

    def __init__(self, questions: list[Question], data: QueryDict | None = None) -> None:
        super().__init__(data)
        self.questions = {f"q{digest(each.question, each.options)[:12]}": each for each in questions}
        self.version = digest(list(self.questions))[:12]
        longest = min(LONGEST_ANSWER, LONGEST_PAGE // max(1, sum(not each.options for each in questions)))
        for name, each in self.questions.items():
            if each.options:
                choices = list(enumerate(each.options))
                self.fields[name] = forms.ChoiceField(choices=choices, label=each.question, required=False)
            else:
                self.fields[name] = FreeText(max_length=longest, label=each.question, required=False)

    def given(self) -> list[tuple[Question, str]]:
        sent = [(each, self.cleaned_data[name]) for name, each in self.questions.items()]
        return [(each, each.options[int(value)] if value and each.options else value) for each, value in sent]


def first_page(request: HttpRequest, rater: Rater) -> HttpResponse | None:
    questions = surveys.unasked(rater, "before")
    return _page(request, rater, "before", SurveyForm(questions)) if questions else None


def last_page(request: HttpRequest, rater: Rater, context: dict[str, Any]) -> HttpResponse | None:
    """For a rater who has voted and has nothing left to do. `context` is that of the page of thanks."""
    study = rater.study
    is_over = study.state == Study.State.CLOSED and not study.is_within_grace and not rater.preview
    if is_over or not context["done"] or (rater.panel and not rater.is_owed):
        return None
    questions = surveys.unasked(rater, "after")
    return _page(request, rater, "after", SurveyForm(questions), **context) if questions else None


@for_rater
def answer(request: HttpRequest, rater: Rater) -> HttpResponse:
    when: When = "after" if rater.admitted else "before"
    questions = surveys.unasked(rater, when) if request.POST.get("when") == when else []
    if questions and "skip" in request.POST:
        surveys.respond(rater, when, [(question, "") for question in questions])
    elif questions:
        form = SurveyForm(questions, request.POST)
        if request.POST.get("version") != form.version:
            error = _("This text changed while you were reading. Please look over it again.")
            return _page(request, rater, when, form, error=error)
        if not form.is_valid():
            return _page(request, rater, when, form)
        surveys.respond(rater, when, form.given())
    return see(links(rater)["page"])


def _page(request: HttpRequest, rater: Rater, when: When, form: SurveyForm, **context: Any) -> HttpResponse:
    if when == "after" and rater.panel and rater.is_owed:
        endings.dismiss(rater)
        context["code"] = rater.panel.completion_code
    return show(request, "survey", rater.study, rater, when=when, form=form, **context)
