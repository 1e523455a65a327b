"""Reading and downloading what raters answered in the practice and the survey."""

from study.actions import sharing
from study.models import Role
from tests.support.practice import Novice, example, write_pictures

QUESTIONS = [{"when": "before", "question": "Age?", "options": ["Young", "Old"]}, {"question": "Why?"}]


def test_editors_read_everything_and_viewers_no_free_text(own_study, ada, researcher, tmp_path):
    write_pictures(tmp_path / "trial")
    study = own_study(practice={"trials": [example()], "must_get_right": 1}, survey={"questions": QUESTIONS})
    assert "Nobody has had a practice" in ada.get("studies/trial/raters/").follow("Practice and survey").text
    Novice().join().respond("1").practise("alpha").finish().respond("<script>I am Zebedee</script>")
    Novice().join().respond("1").practise("beta")
    Novice().join().respond("")
    ada.get("studies/trial/answers/")
    assert "1 passed, 1 failed and 1 did not finish" in ada.text and "<script>I am Zebedee</script>" in ada.text
    assert ada.cells("tbody tr") == ["1. a kite 1 of 2", "Young 0 0%", "Old 2 100%"]
    assert b"Zebedee" in ada.follow("Download the survey answers").content
    assert ada.get("studies/trial/answers/practice.csv").content.count(b"a kite") == 2
    assert ada.get("studies/trial/answers/other.csv").status == 404
    viewer = researcher("bob")
    sharing.share(study, viewer.user, Role.VIEWER, by=ada.user)
    assert "Old 2 100%" in viewer.get("studies/trial/answers/").text and b"Zebedee" not in viewer.content
    assert viewer.get("studies/trial/answers/survey.csv").status == 403
