"""Imports that are large enough to be shared among processes."""

import os
import shutil
import signal
import zipfile

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.errors import InputError
from benchmarks.services import wait_until
from study.actions import applying, states
from study.common import parallel
from study.common.progress import tracked
from study.config import studyfile
from study.models import Image
from tests.support.studies import picture, write_study


@given(items=st.lists(st.integers(), max_size=300), batch=st.integers(1, 40))
def test_results_come_in_order_and_progress_reaches_the_total(items, batch):
    reported = [0]
    work = parallel.in_threads(str, items, batch=batch)
    results = tracked(work, "", len(items), lambda task, done, total: reported.append(done))
    assert list(results) == [str(item) for item in items]
    assert reported == sorted(set(reported)) and reported[-1] == len(items)


def test_work_runs_only_a_little_ahead_of_its_use():
    begun = []
    results = parallel.in_threads(begun.append, range(100_000), batch=1)
    next(results)
    results.close()
    assert len(begun) <= 2 * parallel.THREADS_PER_CORE * parallel.cores()


def test_a_process_that_dies_is_explained(in_processes):
    assert os.getpid() not in parallel.on_every_core(lambda _: os.getpid(), range(4))
    with pytest.raises(parallel.UserError, match="working on images died"):
        list(parallel.on_every_core(os._exit, [1] * 4))


def test_processes_store_and_render_folders_and_zips(db, tmp_path, in_processes, visitor, monkeypatch):
    file = write_study(tmp_path)
    shutil.make_archive(tmp_path / "beta", "zip", tmp_path / "beta")
    file.write_text(file.read_text().replace('folder = "beta"', 'folder = "beta.zip"'))
    for name in ("analysis", "random", "signal"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('a file of the user was imported')")
    monkeypatch.chdir(tmp_path)
    states.open_study(applying.apply(studyfile.read(file)).study)
    rater, seen = visitor().join(), []
    while rater.trial:
        number = int(rater.page.partition("scene number ")[2][0])
        assert sorted(rater.sides()) == [("alpha", number), ("beta", number)]
        seen.append(number)
        rater.answer("left")
    assert sorted(seen) == [1, 2, 3, 4, 5, 6]


def test_a_damaged_file_is_named_from_another_process(db, tmp_path, in_processes):
    file = write_study(tmp_path)
    (tmp_path / "alpha/p5.png").write_bytes((tmp_path / "alpha/p5.png").read_bytes()[:60])
    with pytest.raises(InputError, match=r"p5\.png is damaged"):
        applying.apply(studyfile.read(file))


def test_a_file_that_changes_during_the_import_is_refused(db, tmp_path):
    def overwrite(task, done, total):
        if task == "Reading alpha" and done == total:
            picture("gamma", 3).save(tmp_path / "alpha/p3.png")

    with pytest.raises(InputError, match=r"p3\.png changed while"):
        applying.apply(studyfile.read(write_study(tmp_path)), overwrite)
    assert not Image.objects.filter(outputs__isnull=False).exists()


@pytest.mark.skipif(parallel.cores() < 2, reason="one core gets no further processes")
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_import_leaves_no_process_and_can_be_run_again(diptych, how):
    count = 4 * parallel.WORTH_A_PROCESS
    file = write_study(diptych.folder, prompts=2)
    file.write_text(file.read_text().replace('folder = "alpha"', 'folder = "alpha.zip"'))
    with zipfile.ZipFile(diptych.folder / "alpha.zip", "w") as archive:
        for number in range(count):
            with archive.open(f"p{1 + number % 2}/{number}.png", "w") as member:
                picture("alpha", number % 400, (8, 8 + number // 400)).save(member, "PNG")
    command = diptych.start("apply", file)
    wait_until(lambda: any(diptych.home.glob("media/originals/*")), "the first image")
    children = psutil.Process(command.pid).children()
    for process in [command, *children * (how == signal.SIGINT)]:  # Ctrl-C reaches them all.
        process.send_signal(how)
    assert command.wait(30) and len(children) >= 2
    wait_until(lambda: not any(c.is_running() and c.status() != psutil.STATUS_ZOMBIE for c in children), "their end")
    assert "Traceback" not in diptych.log.read_text()
    diptych.run("apply", file)
    assert diptych.python("print(Draw.objects.filter(method__name='alpha').count())") == f"{count}\n"
