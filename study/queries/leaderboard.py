"""Whether a study's results are public while it runs."""

from study.models import Leaderboard, Study


def is_live(study: Study) -> bool:
    return Leaderboard.objects.filter(study=study).exists()
