"""Backups between real installations, each with its own home and processes."""

import requests

from benchmarks.installation import installed
from tests.support.exports import files
from tests.support.studies import Visitor, write_study

TEXTS = ['=1+1, "quoted"', "two\nlines \\N\t😀", "NA", "a cat", "a dog", "a bird"]
EXPORT_ALL = """
import json, pathlib
from study.publish import exports
from study.queries import results
study, out = Study.objects.get(), pathlib.Path("seen")
for name in exports.FORMATS:
    exports.export(study, name, out / name)
(out / "results").write_text(json.dumps(results.results(study).to_dict(), sort_keys=True))
"""


def seen(installation):
    installation.python(EXPORT_ALL)
    return files(installation.folder / "seen")


def test_a_study_moves_to_postgresql_and_back(tmp_path, postgres):
    with (
        installed(tmp_path / "laptop") as laptop,
        installed(tmp_path / "server", DATABASE_URL=postgres.new_database()) as server,
        installed(tmp_path / "again") as again,
    ):
        laptop.serve("run", write_study(tmp_path / "study", texts=TEXTS))
        Visitor(requests.Session(), base=laptop.url).join().finish("beta")
        rater = Visitor(browser := requests.Session(), base=laptop.url).join()
        rater.prefer("alpha")
        rater.prefer("alpha")
        assert "1 study, 2 raters and 12 images" in laptop.run("backup", tmp_path / "first.zip")

        server.run("restore", tmp_path / "first.zip")
        server.run("backup", tmp_path / "second.zip")
        again.run("restore", tmp_path / "second.zip")
        assert seen(laptop) == seen(server) == seen(again)

        for installation in (server, again):
            installation.serve()
            (resumed := Visitor(browser, base=installation.url)).open()
            assert (resumed.trial, resumed.images()) == (rater.trial, rater.images())
            resumed.finish()
            Visitor(requests.Session(), base=installation.url).join().finish()
            (found,) = installation.json("results", "trial")["comparisons"]
            assert (found["wins"], found["losses"]) == (12, 6)

        refused = laptop.attempt("restore", tmp_path / "second.zip")
        assert refused.returncode == 1
        assert "already has data" in refused.stderr
