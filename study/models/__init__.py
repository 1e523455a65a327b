"""The tables. Only study.actions writes to them."""

from study.models.console import Change, Invitation, Member, Publication, Role, Snapshot, Task
from study.models.images import Candidate, Draw, Image, Output, Review, Score
from study.models.jobs import Job, Worker
from study.models.pools import Pool, Prompt
from study.models.studies import Comparison, Consent, Method, Metric, Study
from study.models.voting import Pair, Rater, Report, Throttle, Trial

__all__ = [
    "Candidate",
    "Change",
    "Comparison",
    "Consent",
    "Draw",
    "Image",
    "Invitation",
    "Job",
    "Member",
    "Method",
    "Metric",
    "Output",
    "Pair",
    "Pool",
    "Prompt",
    "Publication",
    "Rater",
    "Report",
    "Review",
    "Role",
    "Score",
    "Snapshot",
    "Study",
    "Task",
    "Throttle",
    "Trial",
    "Worker",
]
