"""Running a study's commands in this process, and changing its study file."""

import json

import tomlkit
from typer.testing import CliRunner

from study.cli import app


class Commands:
    """For the study `trial`, whose file is in `folder`. Each command reads the study afresh, as a real one does."""

    def __init__(self, folder, monkeypatch):
        self.folder = folder
        monkeypatch.setattr("study.cli.shell.connect", lambda: None)

    def run(self, *arguments):
        done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout

    def results(self):
        return json.loads(self.run("results", "trial", "--json"))

    def change(self, section=None, **keys):
        """Set keys of the study file, or with None remove them, and apply it."""
        path = self.folder / "study.toml"
        file = tomlkit.loads(path.read_text()).unwrap()
        table = file.setdefault(section, {}) if section else file
        for key, value in keys.items():
            table.pop(key, None)
            if value is not None:
                table[key] = value
        path.write_text(tomlkit.dumps(file))
        self.run("apply", path)
