"""The tables. Only study.actions writes to them."""

from study.models.images import Candidate, Draw, Image, Output, Review, Score
from study.models.jobs import Job, Worker
from study.models.pools import Pool, Prompt
from study.models.studies import Comparison, Consent, Method, Metric, Study
from study.models.voting import Pair, Rater, Report, Throttle, Trial

__all__ = [
    "Candidate",
    "Comparison",
    "Consent",
    "Draw",
    "Image",
    "Job",
    "Method",
    "Metric",
    "Output",
    "Pair",
    "Pool",
    "Prompt",
    "Rater",
    "Report",
    "Review",
    "Score",
    "Study",
    "Throttle",
    "Trial",
    "Worker",
]
