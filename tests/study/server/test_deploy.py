"""The files in docker/, as far as they can be run without a Docker engine, and the settings of a public site."""

import json
import re
import shutil
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
import requests
import yaml
from requests.adapters import HTTPAdapter

from benchmarks import stage
from benchmarks.installation import installed
from benchmarks.services import free_port, kill_tree, wait_until
from study.server import gateway, middleware
from tests.conftest import lacking
from tests.support.studies import Visitor, write_study

ROOT = Path(__file__).parents[3]
DOCKER = ROOT / "docker"
SECRETS = {"DIPTYCH_DOMAIN": "study.example.org", "POSTGRES_PASSWORD": "one", "REDIS_PASSWORD": "two"}
# Caddy's own certificate authority, on loopback only, and leaving the machine's trust store alone.
LOCAL_OPTIONS = "{\nlocal_certs\nskip_install_trust\ndefault_bind 127.0.0.1\nauto_https disable_redirects\n"


def program(name):
    return shutil.which(name) or lacking(f"{name} is not installed")


def targets():
    """The Dockerfile's stages by name."""
    parts = re.split(r"^FROM \S+ AS (\w+)$", (DOCKER / "Dockerfile").read_text(), flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def compose_config(folder, variables):
    shutil.copy(DOCKER / "compose.yaml", folder)
    example = (DOCKER / ".env.example").read_text()
    (folder / ".env").write_text(re.sub(r"(?m)^(\w+)=$", lambda m: f"{m[1]}={variables.get(m[1], '')}", example))
    command = [program("docker-compose"), "--profile", "gpu", "config", "--format", "json"]
    return subprocess.run(command, cwd=folder, env={"HOME": str(folder)}, capture_output=True, text=True)


def test_compose_accepts_the_file_and_its_settings_pass_the_deployment_check(tmp_path):
    done = compose_config(tmp_path, SECRETS)
    assert (done.returncode, done.stderr) == (0, "")
    services = json.loads(done.stdout)["services"]
    assert [name for name, service in services.items() if service.get("ports")] == ["proxy"]
    assert services["web"]["environment"] == services["worker"]["environment"]
    variables = services["web"]["environment"] | {"DATABASE_URL": "", "CELERY_BROKER_URL": ""}
    variables["DJANGO_ALLOW_ASYNC_UNSAFE"] = ""  # The suite sets it for Playwright.
    with installed(tmp_path / "site", **variables) as site:
        assert "no issues" in site.run("check", "--deploy", "--fail-level=WARNING")


@pytest.mark.parametrize("unset", SECRETS)
def test_no_secret_has_a_default(tmp_path, unset):
    done = compose_config(tmp_path, SECRETS | {unset: ""})
    assert done.returncode and f"Set {unset}" in done.stderr


def test_every_service_has_a_health_check_and_a_user_other_than_root():
    for name, service in yaml.safe_load((DOCKER / "compose.yaml").read_text())["services"].items():
        built = targets()[service["build"]["target"]] if "build" in service else ""
        assert "healthcheck" in service or "HEALTHCHECK" in built, name
        assert (service.get("user") or re.findall(r"USER (\w+)", built)[-1]) not in ("root", "0"), name


def test_the_proxy_and_the_server_agree_on_request_sizes():
    found = re.findall(r"(?:max_size|request_buffers) (\d+)([KMG])iB", (DOCKER / "Caddyfile").read_text())
    limits = [int(number) * 1024 ** " KMG".index(unit) for number, unit in found]
    assert limits == [getattr(middleware, f"MAX_{name}_BYTES") for name in ("CALL", "UPLOAD", "REQUEST", "FORM")]


def test_every_environment_variable_is_documented():
    sources = [path for name in ("study", "generation", "analysis") for path in (ROOT / name).rglob("*.py")]
    read = r'(?:env\.\w+\(|environ\.\w+\(|environ\[|getenv\()"([A-Z_]+)"|\b(DIPTYCH_[A-Z0-9_]+)'
    found = [match for path in sources if path.name != "gateway.py" for match in re.findall(read, path.read_text())]
    used = {"".join(match) for match in found} - {"DJANGO_SETTINGS_MODULE"}
    used |= set(re.findall(r"\{\$(\w+)", (DOCKER / "Caddyfile").read_text())) | set(SECRETS)
    documented = set(re.findall(r"^\| `([A-Z0-9_]+)`", (ROOT / "docs/configuration.md").read_text(), re.MULTILINE))
    assert "DATABASE_URL" in used
    assert used - documented == set()
    assert {name for name in documented if name.startswith("DIPTYCH_")} - used == set()


class From(HTTPAdapter):
    """Connects from another loopback address, as a rater on another network."""

    def __init__(self, address):
        self.address = address
        super().__init__()

    def init_poolmanager(self, *args, **kwargs):
        super().init_poolmanager(*args, source_address=(self.address, 0), **kwargs)


class Proxied:
    """The web image's command behind the real Caddyfile, on PostgreSQL."""

    def __init__(self, stack, folder, database_url):
        self.port = free_port()
        self.url, self.log = f"https://localhost:{self.port}", folder / "caddy.log"
        self.certificate = folder / "caddy/pki/authorities/local/root.crt"
        self.site = stack.enter_context(installed(folder / "site", DIPTYCH_URL=self.url, DATABASE_URL=database_url))
        command = json.loads(re.findall(r"^CMD (.+)", targets()["web"], re.MULTILINE)[0])
        self.site.run("apply", write_study(folder / "study", voting={"new_raters_per_address": 2}))
        self.site.run("open", "trial")
        self.server = self.site.serve(*command, "--host", "127.0.0.1")
        (folder / "Caddyfile").write_text((DOCKER / "Caddyfile").read_text().replace("{\n", LOCAL_OPTIONS, 1))
        variables = {"DIPTYCH_DOMAIN": f"localhost:{self.port}", "DIPTYCH_UPSTREAM": f"127.0.0.1:{self.site.port}"}
        variables |= dict.fromkeys(["HOME", "XDG_DATA_HOME"], str(folder))
        log = stack.enter_context(self.log.open("wb"))
        stack.callback(kill_tree, subprocess.Popen([program("caddy"), "run"], cwd=folder, env=variables, stderr=log))
        wait_until(self._answers, "Caddy", 30)

    def browser(self, address, **headers):
        session = requests.Session()
        session.mount("https://", From(address))
        session.verify, session.trust_env = str(self.certificate), False
        session.headers.update(Origin=self.url, **headers)
        return session

    def _answers(self):
        try:
            return self.browser("127.0.0.1").get(f"{self.url}/health").ok
        except OSError:
            return False


@pytest.fixture(scope="module")
def proxied(tmp_path_factory, postgres):
    program("caddy")
    with ExitStack() as stack:
        yield Proxied(stack, tmp_path_factory.mktemp("proxied"), postgres.new_database())


def test_a_whole_visit_works_over_tls(proxied):
    rater = Visitor(proxied.browser("127.0.0.2"), base=proxied.url).join().finish()
    assert stage.query(proxied.site, "SELECT count(*) FROM study_trial WHERE state = 'answered'") == [(6,)]
    assert all(cookie.secure for cookie in rater.client.cookies)
    assert "max-age" in rater.response.headers["Strict-Transport-Security"]


def test_the_limit_on_new_raters_follows_the_real_address_and_not_a_header(proxied):
    def joins(address, claimed):
        browser = proxied.browser(address, **{"X-Forwarded-For": claimed})
        return bool(Visitor(browser, base=proxied.url).join().trial)

    assert [joins("127.0.0.3", f"192.0.2.{number}") for number in range(3)] == [True, True, False]
    assert joins("127.0.0.4", "127.0.0.3")


def test_the_proxy_refuses_large_requests_but_lets_the_console_have_them(proxied):
    browser = proxied.browser("127.0.0.5")
    assert browser.post(f"{proxied.url}/s/trial/vote", data=b"x" * 20_000).status_code == 413
    assert browser.post(f"{proxied.url}/console/login/", data=b"x" * 20_000).status_code == 403  # It has no CSRF token.


def test_connections_that_the_database_dropped_while_idle_cost_no_request(proxied):
    def statuses():
        return {proxied.browser("127.0.0.1").get(f"{proxied.url}/health").status_code for _ in range(20)}

    assert statuses() == {200}
    others = "datname = current_database() AND pid <> pg_backend_pid()"
    assert stage.query(proxied.site, f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}")
    time.sleep(gateway.TRUSTED_S)
    assert statuses() == {200}


def test_the_image_s_health_check_passes_and_a_failed_request_logs_no_address_or_panel_id(proxied):
    check = json.loads(re.findall(r"^ +CMD (.+)", targets()["web"], re.MULTILINE)[0])
    check = [proxied.site.command[0], *(part.replace("8000", str(proxied.site.port)) for part in check[1:])]
    assert subprocess.run(check).returncode == 0
    kill_tree(proxied.server)
    assert subprocess.run(check, capture_output=True).returncode == 1
    with socket.create_server(("127.0.0.1", proxied.site.port)) as broken, ThreadPoolExecutor() as pool:
        pool.submit(lambda: broken.accept()[0].close())
        response = proxied.browser("127.0.0.6").post(f"{proxied.url}/s/trial/?PROLIFIC_PID=somebody")
    proxied.server = proxied.site.serve()
    assert response.status_code == 502
    logs = proxied.log.read_text() + proxied.site.log.read_text()
    assert "127.0.0.6" not in logs and "somebody" not in logs
