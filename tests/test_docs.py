"""The manual says only what the product does, and leaves out no command or key."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest
import tomlkit
import typer

from study.cli import DJANGO_COMMANDS, app
from study.config import studyfile
from study.config.panel import Panel
from study.config.recipes import ImportSettings, SelectSettings
from study.config.rules import Checks, Voting

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
CLI = typer.main.get_command(app)


def commands_in(text):
    """(words, whether it is a whole line of a code block, as opposed to a mention that may leave arguments out)."""
    blocks = "\n".join(re.findall(r"```(?:sh|console)\n(.*?)```", text, re.S)).replace("\\\n", " ")
    for pattern, source, whole in (
        (r"(?:^|[ /])diptych ([a-z][^&|>#\n]*)", blocks, True),
        (r"`diptych ([a-z][^`]*)`", text, False),
    ):
        for line in re.findall(pattern, source, re.M):
            yield shlex.split(line), whole


@each_page
def test_commands_exist_with_the_options_shown(page):
    for words, whole in commands_in(PAGES[page]):
        if words[0] in DJANGO_COMMANDS:
            continue
        command = CLI
        while hasattr(command, "commands") and words:
            command = command.commands[words.pop(0)]
        options = {name for parameter in command.params for name in parameter.opts + parameter.secondary_opts}
        assert {word for word in words if word.startswith("--")} <= options | {"--help"}
        if whole and "--help" not in words:
            command.make_context(command.name, words)


@each_page
def test_study_files_are_valid(page):
    needed = {"slug": "x", "prompts": "x"}
    stand_ins = {name: {"kind": "import"} for name in ("one", "two")}
    for block in re.findall(r"```toml\n(.*?)```", PAGES[page], re.S):
        table = tomllib.loads(block)
        if "project" not in table:  # That would be a plugin's pyproject.toml.
            whole = needed | table | {"methods": stand_ins | table.get("methods", {})}
            studyfile.parse(tomlkit.dumps(whole), ROOT)


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", PAGES[page], flags=re.S)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        path = (page.parent / target).resolve() if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_page_command_and_key_is_listed():
    assert [
        page.name
        for page in PAGES
        if page.parent.name == "docs" and f"docs/{page.name}" not in PAGES[ROOT / "README.md"]
    ] == []
    names = [
        f"`diptych {name} {sub}".strip()
        for name, command in CLI.commands.items()
        for sub in getattr(command, "commands", [""])
        if not command.hidden
    ]
    assert [name for name in names if name not in PAGES[ROOT / "docs/commands.md"]] == []
    models = (studyfile._Layout, Voting, Checks, Panel, SelectSettings, ImportSettings)
    keys = {field.alias or name for model in models for name, field in model.model_fields.items()}
    assert [key for key in keys if not re.search(rf"`\[?{key}\b", PAGES[ROOT / "docs/study-file.md"])] == []
