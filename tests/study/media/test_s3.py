"""Images in a bucket on a local S3 server."""

import io

import boto3
import pytest
import requests
import tomlkit
from PIL import Image

from benchmarks import stage
from benchmarks.installation import installed
from benchmarks.services import free_port, wait_until
from study.media import storage
from study.server.doctor import CHECKS, examine
from tests.support.studies import Visitor


def use_bucket(settings, name, url):
    options = {"bucket_name": name, "endpoint_url": url}
    settings.STORAGES = settings.STORAGES | {"default": {"BACKEND": "study.media.bucket.Bucket", "OPTIONS": options}}


def test_a_worker_with_no_shared_disk_draws_for_the_server_and_waits_out_an_outage(s3, postgres, redis, tmp_path):
    shared = {
        "DATABASE_URL": postgres.new_database(),
        "CELERY_BROKER_URL": redis.url,
        "DIPTYCH_S3_BUCKET": s3.bucket,
        "DIPTYCH_S3_ENDPOINT": s3.url,
    }
    with installed(tmp_path / "web", **shared) as web, installed(tmp_path / "gpu", **shared) as gpu:
        (web.folder / "prompts.txt").write_text("a red circle\na blue square")
        sample = {"kind": "sample", "model": "diptych/shapes", "steps": 2}
        study = {"slug": "far", "prompts": "prompts.txt", "methods": {"a": sample, "b": sample | {"seed": 99}}}
        (web.folder / "study.toml").write_text(tomlkit.dumps(study))
        gpu.start("worker")
        web.run("apply", "study.toml")
        s3.stop()
        generating = web.start("generate", "far")
        wait_until(lambda: f"The bucket “{s3.bucket}” cannot be used" in web.log.read_text(), "the outage to be told")
        s3.start()
        assert generating.wait(120) == 0
        assert gpu.attempt("doctor", "--worker").returncode == 0

        web.serve("run", "study.toml")
        rater = Visitor(requests.Session(), "far", web.url).join()
        assert [Image.open(io.BytesIO(data)).size for data in rater.images()] == [(512, 512)] * 2
        assert stage.query(web, "SELECT count(*) FROM study_output") == [(4,)]
    assert not list(tmp_path.glob("*/home/media/**/*.*"))


def test_a_bucket_behaves_as_a_folder_does(s3, settings):
    use_bucket(settings, s3.bucket, s3.url)
    storage.write("a/b.png", b"first")
    storage.write("a/b.png", b"second")
    assert storage.read("a/b.png") == b"second"
    with pytest.raises(FileNotFoundError):
        storage.read("a/c.png")


def test_an_outage_is_not_passed_off_as_a_missing_image(s3, settings, client):
    use_bucket(settings, s3.bucket, s3.url)
    assert client.get(f"/i/{'0' * 32}.jpg").status_code == 404
    use_bucket(settings, s3.bucket, f"http://127.0.0.1:{free_port()}")
    response = client.get(f"/i/{'0' * 32}.jpg")
    assert (response.status_code, response["Cache-Control"]) == (503, "no-store")


@pytest.mark.parametrize("fault", ["", "bucket", "endpoint"])
def test_the_doctor_tries_the_bucket(s3, settings, db, fault):
    use_bucket(settings, "mistyped" if fault == "bucket" else s3.bucket, "no scheme" if fault == "endpoint" else s3.url)
    *_, (_, finding) = examine({"storage": CHECKS["storage"]})
    assert (finding.status, "DIPTYCH_S3_BUCKET" in finding.fix) == (("failure", True) if fault else ("ok", False))
    assert boto3.client("s3", endpoint_url=s3.url).list_objects_v2(Bucket=s3.bucket)["KeyCount"] == 0


def test_the_processes_of_a_large_import_write_to_the_bucket(s3, settings, in_processes, make_study, visitor):
    use_bucket(settings, s3.bucket, s3.url)
    make_study()
    assert boto3.client("s3", endpoint_url=s3.url).list_objects_v2(Bucket=s3.bucket)["KeyCount"] == 24
    assert {method for method, _ in visitor().join().sides()} == {"alpha", "beta"}
