"""The tables. Only study.actions writes to them. docs/architecture.md has a glossary."""

from study.models.access import Invitation, Member, Publication, Role, Throttle
from study.models.console import CachedResults, JobRequest
from study.models.deck import Arm, Comparison, Item, Slot
from study.models.history import Event
from study.models.images import Candidate, Counting, Draw, Image, Output, Score
from study.models.jobs import Job, Worker
from study.models.pools import FormerMatch, Pool, Prompt
from study.models.reviews import ImageReport, Review
from study.models.studies import Consent, Criterion, Illustration, Method, Metric, Study
from study.models.voting import Rater, Trial

__all__ = [
    "Arm",
    "CachedResults",
    "Candidate",
    "Comparison",
    "Consent",
    "Counting",
    "Criterion",
    "Draw",
    "Event",
    "FormerMatch",
    "Illustration",
    "Image",
    "ImageReport",
    "Invitation",
    "Item",
    "Job",
    "JobRequest",
    "Member",
    "Method",
    "Metric",
    "Output",
    "Pool",
    "Prompt",
    "Publication",
    "Rater",
    "Review",
    "Role",
    "Score",
    "Slot",
    "Study",
    "Throttle",
    "Trial",
    "Worker",
]
