"""Which of a panel's participants to pay."""

from collections import Counter

from django.http import HttpResponse

from study.console.pages import Request, show, study_page
from study.models import Role, Study
from study.queries.payments import ids_to_approve, payment_list


@study_page(see=Role.EDITOR)
def payments(request: Request, study: Study) -> HttpResponse:
    listed = payment_list(study)
    groups = Counter((payment.status, payment.approve) for payment in listed).most_common()
    return show(request, "payments", "Payments", tab="study", groups=groups, ids=ids_to_approve(listed))
