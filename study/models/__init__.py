"""The tables. Only study.actions writes to them. docs/architecture.md has a glossary."""

from study.models.access import Invitation, Member, Publication, Role, Throttle, Token, Upload
from study.models.console import CachedResults, JobRequest
from study.models.deck import Arm, Comparison, Item, Slot, Tile
from study.models.history import Event
from study.models.images import Candidate, Counting, Draw, Image, Output, Score
from study.models.imported_votes import ImportedVote, VoteImport
from study.models.jobs import Job, Worker
from study.models.leaderboard import Leaderboard
from study.models.pools import FormerMatch, Pool, Prompt
from study.models.practice import PracticeRun, PracticeTrial, SurveyResponse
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
    "ImportedVote",
    "Invitation",
    "Item",
    "Job",
    "JobRequest",
    "Leaderboard",
    "Member",
    "Method",
    "Metric",
    "Output",
    "Pool",
    "PracticeRun",
    "PracticeTrial",
    "Prompt",
    "Publication",
    "Rater",
    "Review",
    "Role",
    "Score",
    "Slot",
    "Study",
    "SurveyResponse",
    "Throttle",
    "Tile",
    "Token",
    "Trial",
    "Upload",
    "VoteImport",
    "Worker",
]
