"""oTree's live page (the app in benchmarks/otree), installed in an environment of its own and voted on."""

import html
import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
import requests
from platformdirs import user_cache_path
from websockets.asyncio.client import connect

from benchmarks.services import free_port, kill_tree, wait_until
from benchmarks.stage import prompt_text

VERSION = "6.0.15"


@dataclass
class Session:
    """A running server, with one WebSocket address for each participant."""

    process: subprocess.Popen[bytes]
    database_url: str
    sockets: list[str]
    ending: bool = False
    timings: list[tuple[float, float]] = field(default_factory=list)

    async def keep_voting(self, seat: int) -> None:
        async with connect(self.sockets[seat], compression=None, proxy=None) as socket:
            await socket.send("{}")
            position = json.loads(await socket.recv())["live_method_payload"]["pos"]
            while not self.ending:
                started = time.perf_counter()
                await socket.send(json.dumps({"pos": position, "choice": "A"}))
                position = json.loads(await socket.recv())["live_method_payload"]["pos"]
                self.timings.append((now := time.perf_counter(), now - started))

    def stored(self) -> int:
        with psycopg.connect(self.database_url) as connection:
            return connection.execute("SELECT count(*) FROM live_choice").fetchall()[0][0]


@contextmanager
def serving(database_url: str, prompts: int, raters: int) -> Iterator[Session]:
    programs, key, port = _install(), secrets.token_hex(16), free_port()
    env = os.environ | {
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        "OTREE_PRODUCTION": "1",
        "OTREE_AUTH_LEVEL": "STUDY",
        "OTREE_REST_KEY": key,
        "DATABASE_URL": database_url,
    }
    with TemporaryDirectory(prefix="diptych-otree-") as temporary:
        folder = shutil.copytree(Path(__file__).parent / "otree", Path(temporary, "app"))
        (folder / "_static").mkdir()
        items = ({"prompt": prompt_text(n), "left": f"/i/{n}a.jpg", "right": f"/i/{n}b.jpg"} for n in range(prompts))
        (folder / "items.jsonl").write_text("\n".join(map(json.dumps, items)))
        quiet = {"cwd": folder, "env": env, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        subprocess.run([programs / "otree", "resetdb", "--noinput"], check=True, **quiet)
        process = subprocess.Popen([programs / "otree", "prodserver", f"127.0.0.1:{port}"], **quiet)
        try:
            yield Session(process, database_url, _participants(f"127.0.0.1:{port}", key, raters))
        finally:
            kill_tree(process)


def _install() -> Path:
    environment = user_cache_path("diptych", appauthor=False) / "peers" / f"otree-{VERSION}"
    if not (environment / "bin" / "otree").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", environment], check=True)
        pip = [environment / "bin" / "pip", "install", "--quiet", f"otree=={VERSION}", "psycopg2-binary"]
        subprocess.run(pip, check=True, stdout=sys.stderr)
    return environment / "bin"


def _participants(address: str, key: str, raters: int) -> list[str]:
    def create() -> str | None:
        try:
            wanted = {"session_config_name": "live", "num_participants": raters}
            return requests.post(f"http://{address}/api/sessions", json=wanted, headers=headers).json()["code"]
        except requests.ConnectionError:
            return None

    headers = {"otree-rest-key": key}
    code = wait_until(create, "oTree")
    session = requests.get(f"http://{address}/api/sessions/{code}", json={}, headers=headers).json()
    pages = [requests.get(f"http://{address}/InitializeParticipant/{who['code']}") for who in session["participants"]]
    paths = [re.findall(r'data-socket-url="(/live[^"]+)"', page.text)[0] for page in pages]
    return [f"ws://{address}{html.unescape(path)}" for path in paths]
