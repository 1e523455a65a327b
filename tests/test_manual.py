"""Following the manual: its examples are run as they are written, with what its prose tells the reader to bring."""

import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import requests
import tomlkit
import xlsxwriter

from benchmarks.installation import installed
from benchmarks.services import wait_until
from tests.support.api import first_study, served
from tests.support.drawing import PLAIN, write_drawn_study
from tests.support.latex import compile_latex
from tests.support.studies import Visitor, write_study

ROOT = Path(__file__).parents[1]
# tests/package installs, tests/study/test_deploy*.py stand in for Docker and Caddy, and the rest need an account.
OTHER_PROGRAMS = {"make", "pip", "cd", "cp", "git", "docker", "caddy", "curl", "accelerate", "hf", "python"}
FOLLOWED = set()


def blocks(page, language="sh"):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)


def follows(*pages):
    FOLLOWED.update(pages)
    return lambda test: test


def follow(diptych, block, after=None, **stand_ins):
    """Run a block's lines and return what they printed. `after` maps the start of a line to what the reader does next.

    A stand-in takes the place of a placeholder or of a variable's value.
    """
    said = []
    for line in block.splitlines():
        words = shlex.split(line, comments=True)
        variables = dict(word.split("=", 1) for word in words if re.match(r"[A-Z][A-Z0-9_]*=", word))
        program, *arguments = (stand_ins.get(word, word) for word in words if word.split("=")[0] not in variables)
        if program == "export":
            diptych.env |= {name: stand_ins.get(name, value) for name, value in variables.items()}
        elif program != "diptych":
            assert program in OTHER_PROGRAMS
        elif arguments[0] in ("run", "serve"):
            diptych.serve(*(word for word in arguments if word != "&"))
        elif arguments[0] == "worker":
            diptych.start(*(word for word in arguments if word != "&"))
        else:
            said.append(diptych.run(*arguments))
        for start, then in (after or {}).items():
            if line.startswith(start):
                then()
    return "".join(said)


def python(diptych, block):
    env = diptych.env | {"HF_DATASETS_CACHE": str(diptych.folder / "cache")}
    done = subprocess.run([sys.executable, "-c", block], cwd=diptych.folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_every_page_with_commands_is_followed_here():
    pages = [path.relative_to(ROOT).as_posix() for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]]
    assert {page for page in pages if re.search(r"^(\w+=\S+ )?diptych ", (ROOT / page).read_text(), re.M)} == FOLLOWED


@follows("README.md", "docs/voting.md", "docs/datasets.md", "docs/analysis.md", "docs/backup.md")
def test_a_researcher_goes_from_two_folders_to_a_paper_and_a_dataset(diptych, tmp_path):
    folder = diptych.folder

    def add_files():
        made = write_study(tmp_path / "made", prompts=24).parent
        for ours, theirs in {"prompts.csv": "prompts.csv", "alpha": "ours", "beta": "baseline"}.items():
            shutil.move(made / ours, folder / "my-study" / theirs)
        file = folder / "my-study/study.toml"
        panel = re.search(r"```toml\n *(\[panel\].*?)```", (ROOT / "docs/voting.md").read_text(), re.S)[1]
        file.write_text(f"simulated = true\n{file.read_text()}\n{panel}")

    def vote():
        for name in ("one", "two", "three"):
            rater = Visitor(requests.Session(), "my-study", diptych.url).join(f"?PROLIFIC_PID={name}")
            while rater.trial:
                asked = int(re.search(r"scene number (\d+)", rater.page)[1])
                fits = [(prompt == asked, method == "alpha") for method, prompt in rater.sides()]
                rater.answer("left" if fits[0] > fits[1] else "right")
            assert "C0DE1234" in rater.page

    said = follow(diptych, blocks("README.md")[1], {"diptych init": add_files, "diptych run": vote})
    assert "72 votes by 3 raters" in said and (folder / "dataset/README.md").exists()
    assert diptych.run("raters", "payments", "my-study").count(",complete,") == 3
    compile_latex(folder, *blocks("docs/analysis.md", "latex"), "booktabs,graphicx")

    counts = []
    count = {"diptych raters": lambda: counts.append(diptych.json("results", "my-study")["votes"])}
    follow(diptych, *blocks("docs/voting.md"), count, RATER="two")
    assert counts == [72, 48, 72]

    follow(diptych, "".join(blocks("docs/datasets.md")))
    assert (
        python(diptych, "".join(blocks("docs/datasets.md", "python")) + "print(len(votes), len(images))") == "72 48\n"
    )

    diptych.run("export", "my-study", "--out", "votes.csv")
    (folder / "monday.csv").write_text("rater,left,right,choice\ne,x,y,right\n")
    with xlsxwriter.Workbook(folder / "tuesday.xlsx") as book:
        sheet = book.add_worksheet()
        for at, row in enumerate([("WorkerId", "left", "right", "choice"), *[(w, "x", "y", "left") for w in "abcd"]]):
            sheet.write_row(at, 0, row)
    (folder / "batch.csv").write_text("observer,left,right,is_A\na,x,y,1\nb,x,y,0\nc,x,y,1\nd,x,y,invalid\n")
    said = follow(diptych, "".join(blocks("docs/analysis.md")))
    for expected in ("votes.csv: 72 votes", "5 votes by 5 raters", "batch.csv: 3 votes by 3 raters", "Plan for"):
        assert expected in said
    assert python(diptych, *blocks("docs/analysis.md", "python")).startswith("ours baseline 1.0")

    before = diptych.json("results", "my-study")
    moving, deleting = blocks("docs/backup.md")
    follow(diptych, moving, {"diptych backup": lambda: move_house(diptych)})
    assert diptych.json("results", "my-study") == before
    follow(diptych, deleting.replace("my-study", "my-study --with-votes --yes"))
    assert diptych.json("status") == []


def move_house(diptych):
    diptych.env["DIPTYCH_HOME"] += "-new"
    diptych.env.pop("DATABASE_URL", None)


@follows("docs/inputs.md", "docs/console.md")
def test_pools_are_imported_sampled_and_merged(diptych, hub):
    hub("sentence-transformers/all-mpnet-base-v2")
    pools = {
        "diverse-1k": [f"scene {n}" for n in range(150)],
        "drawbench": ["A cat"],
        "mine": ["a  cat", "the tax law"],
    }
    for name, texts in pools.items():
        (diptych.folder / "prompts.csv").write_text("\n".join(["prompt", *texts]))
        diptych.run("prompts", "import", name, "prompts.csv")
    follow(diptych, "".join(blocks("docs/inputs.md") + blocks("docs/console.md")))
    sizes = {pool["name"]: pool["prompts"] for pool in diptych.json("prompts", "list")}
    assert (sizes["my-pool"], sizes["pilot"], sizes["both"]) == (2, 100, 2)
    (diptych.folder / "cat.csv").write_text("id,prompt\n7,a cat")
    (diptych.folder / "questions.json").write_text(*blocks("docs/inputs.md", "json"))
    assert "1 prompt and 1 question" in diptych.run(
        "prompts", "import", "cat", "cat.csv", "--questions", "questions.json"
    )


@follows("docs/generating.md")
def test_the_imageselect_preset_is_generated_with_small_models_in_place_of_its_own(diptych, hub):
    hub("Salesforce/blip-vqa-base")
    diptych.run(
        "prompts", "import", "diverse-1k", write_drawn_study(diptych.folder, {}, prompts=1).with_name("prompts.json")
    )

    def shrink():
        study = tomllib.loads((file := diptych.folder / "imageselect/study.toml").read_text())
        for method in study["methods"].values():
            method |= {"scorer": "tifa", "candidates": 2} if "from" in method else {"model": PLAIN["model"], "steps": 2}
        study["methods"]["strd"]["parser"] = "light"
        file.write_text(tomlkit.dumps(study))

    said = follow(diptych, blocks("docs/generating.md")[0], {"diptych init": shrink})
    assert "4 selections to make" in said and said.count(": 1 ready") == 10


def test_two_workers_share_a_database_and_a_broker(tmp_path, postgres, redis):
    with installed(tmp_path) as diptych:
        file = write_drawn_study(tmp_path, {"a": PLAIN, "b": PLAIN | {"seed": 9}}, slug="imageselect")
        services = {"DATABASE_URL": postgres.new_database(), "CELERY_BROKER_URL": redis.url}
        said = follow(
            diptych, blocks("docs/generating.md")[1], {"export": lambda: diptych.run("apply", file)}, **services
        )
        assert "has all the images" in said
        wait_until(lambda: len(diptych.json("status", "imageselect")["workers"]) == 2, "both workers")


@follows("docs/hosting.md")
def test_an_operator_starts_a_site_and_a_worker_elsewhere(tmp_path, postgres, redis, s3):
    site, worker = (block for block in blocks("docs/hosting.md") if "export " in block)
    services = {"DATABASE_URL": postgres.new_database(), "CELERY_BROKER_URL": redis.url, "DIPTYCH_S3_BUCKET": s3.bucket}
    with installed(tmp_path / "web") as web, installed(tmp_path / "gpu", DIPTYCH_S3_ENDPOINT=s3.url) as gpu:
        follow(web, site, **services)
        assert requests.get(web.url, allow_redirects=False).headers["Location"] == "https://study.example.org/"
        assert s3.bucket in follow(gpu, worker, **services)
        wait_until(lambda: gpu.attempt("doctor", "--worker").returncode == 0, "the worker")


@follows("docs/api.md")
def test_a_program_makes_a_study_and_it_is_pushed_to_a_site(diptych, tmp_path, pytestconfig):
    tokens, pushing, _ = blocks("docs/api.md")
    assert "/s/nightly/" in python(diptych, first_study())
    with served(tmp_path / "site", pytestconfig) as site:
        diptych.env["DIPTYCH_TOKEN"] = site.token
        said = follow(diptych, pushing, **{"my-study": "nightly", "https://study.example.org": site.url})
        assert "8 images" in said and f"{site.url}/s/nightly/" in said
        said = follow(site, tokens, ACCOUNT="researcher")
        assert "cluster: made" in said
        revoked = {"Authorization": f"Bearer {said.split()[0]}"}
        assert requests.get(f"{site.url}/api/me", headers=revoked).status_code == 401


def test_a_contributor_adds_the_method_and_the_scorer_shown(diptych, tmp_path):
    package, entries = tmp_path / "plugins", []
    for page in ("docs/methods.md", "docs/scorers.md"):
        for code in blocks(page, "python"):
            (path := package / code.splitlines()[0].removeprefix("# ")).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(code)
        for table in map(tomllib.loads, blocks(page, "toml")):
            for group, names in table.get("project", {}).get("entry-points", {}).items():
                entries += [f"[{group}]", *(f"{name} = {target}" for name, target in names.items())]
    (info := package / "plugins-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: plugins\nVersion: 1\n")
    (info / "entry_points.txt").write_text("\n".join(entries))
    diptych.env["PYTHONPATH"] = str(package)
    methods = {
        "plain": PLAIN | {"guidance": 3},
        "styled": PLAIN | {"guidance": 3, "kind": "styled", "style": "a red circle"},
        "bright": {"kind": "select", "from": ["plain"], "candidates": 3, "scorer": "brightness"},
    }
    diptych.run("apply", write_drawn_study(diptych.folder, methods, prompts=1))
    diptych.run("generate", "drawn")
    means = diptych.json("score", "drawn", "--scorer", "brightness")["methods"]
    assert means["bright"]["value"] >= means["plain"]["value"] != means["styled"]["value"]
