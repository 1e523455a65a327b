"""Which of a panel's participants to pay."""

from collections import Counter

from django.http import HttpResponse

from study.console.pages import Request, show, study_page
from study.models import Role, Study
from study.queries.raters import payment_table


@study_page(see=Role.EDITOR)
def payments(request: Request, study: Study) -> HttpResponse:
    table = payment_table(study)
    groups = Counter(table.select("status", "approve").iter_rows()).most_common()
    ids = table.filter(approve="yes")["panel_id"].to_list()
    return show(request, "payments", "Payments", tab="study", groups=groups, ids=ids)
