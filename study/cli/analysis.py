"""Commands that turn votes into results."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from study.cli.generating import LowerIsBetter
from study.cli.shell import AsJson, Slug, err, get_study, out, print_json
from study.errors import UserError

Alpha = Annotated[float, typer.Option(help="The error rate: 0.05 gives 95% intervals.")]
Everything = Annotated[bool, typer.Option("--all", help="Print every row of a long table.")]
Columns = Annotated[
    list[str] | None, typer.Option(help="The file's names for our columns, as in rater=worker,choice=winner.")
]
Choices = Annotated[
    list[str] | None,
    typer.Option(help="What the file's words mean, as in 1=left,0=right,invalid=skip or poor=1,good=2."),
]
KIND = "The kind of study"
ASSUMED = "Assumptions about raters and prompts"


def results(slug: Slug, as_json: AsJson = False, everything: Everything = False) -> None:
    """Print a study's results. Before the study closes, that widens its final intervals."""
    study = get_study(slug)
    from study.actions.looks import record_look
    from study.cli.result_tables import print_results
    from study.queries.results import results

    found = results(study)
    record_look(study, "with the results command")
    if as_json:
        print_json(found.to_dict())
    else:
        print_results(f"{study.slug} ({study.state})", found, everything)


def report(
    slug: Slug,
    folder: Annotated[
        Path | None, typer.Option("--out", help="The folder to write into. By default, SLUG-report.")
    ] = None,
) -> None:
    """Write a study's report: a web page, figures, tables and a methods paragraph."""
    study = get_study(slug)
    from study.actions.looks import cost_notes
    from study.publish.report.page import write_report

    with err.status("Writing the report"):
        page = write_report(study, folder or Path(f"{slug}-report"))
    out.print(f"Wrote {page}, with its figures, tables and methods paragraph beside it.")
    for note in cost_notes(study):
        out.print(note, style="yellow")


def analyze(
    files: Annotated[list[Path], typer.Argument(help="CSV, Excel, JSON Lines or Parquet.", show_default=False)],
    columns: Columns = None,
    choices: Choices = None,
    scale: Annotated[str | None, typer.Option(help="The ends of the ratings' scale, as in 1-5.")] = None,
    baseline: Annotated[str | None, typer.Option(help="The method that the others are set against.")] = None,
    majority: Annotated[bool, typer.Option("--majority", help="Also give the result of each item's majority.")] = False,
    live: Annotated[bool, typer.Option("--live", help="Give intervals that stay valid under repeated looks.")] = False,
    planned_votes: Annotated[
        int | None, typer.Option(min=1, help="The same, for a size that was fixed before the first look.")
    ] = None,
    scores: Annotated[Path | None, typer.Option(help="A table of automatic scores, to set against the raters.")] = None,
    lower_is_better: LowerIsBetter = None,
    alpha: Alpha = 0.05,
    folder: Annotated[
        Path | None, typer.Option("--out", help="Also write figures and tables into this folder.")
    ] = None,
    as_json: AsJson = False,
    everything: Everything = False,
) -> None:
    """Print the results of any files of votes, ratings, rankings or picks. It needs no study."""
    import analysis
    from analysis.raters import crowd_warnings
    from analysis.results import Excluded, Results
    from analysis.scorefiles import scorers_among
    from analysis.wording import SIMULATED, listed
    from study.cli.result_tables import print_correlations, print_results

    file = analysis.read_votes(files, *mappings(columns, choices))
    file = file.on_scale(*_ends(scale)) if scale else file
    file = file.against(baseline) if baseline else file
    coded, caveats = file.answers, [SIMULATED] if file.simulated else []
    design: dict[str, Any] = {
        "comparisons": file.comparisons,
        "live": live or file.live or planned_votes is not None,
        "planned_votes": planned_votes or file.planned_votes,
        "alpha": alpha,
        "baseline": file.baseline,
        "majority": majority or file.majority,
    }
    scoring: dict[str, Any] = {}
    if scores:
        table = analysis.read_scores(scores)
        scoring = {"scores": table, "lower_is_better": scorers_among(lower_is_better or [], table)}
    if folder or scores:
        findings = analysis.examine(file.votes, **design, **scoring)
        if folder:
            analysis.write_exhibits(findings, folder, stamp=" ".join(caveats))
        summary, agreements = findings.summary, findings.agreements
    else:
        summary, agreements = analysis.summarise(coded, **design), analysis.agreements(coded, file.comparisons)
    warnings, excluded = crowd_warnings(file.votes), Excluded.among(coded)
    found = Results(summary, agreements, excluded, file.simulated, warnings, caveats, notes=file.notes)
    if as_json:
        print_json(found.to_dict() | ({"scorers": findings.scorer_correlations.to_dicts()} if scores else {}))
    else:
        print_results(listed([path.name for path in files]), found, everything)
        if scores:
            print_correlations(findings.scorer_correlations, alpha, rated=not summary.comparisons)


def _ends(scale: str) -> tuple[float, float]:
    number = r"\s*(-?\d+(?:\.\d+)?)\s*"
    ends = re.fullmatch(rf"{number}(?:-|–|to|:|,|\.\.){number}", scale)
    if not ends or float(ends[1]) >= float(ends[2]):
        raise UserError(f"--scale gives the lowest rating and the highest, as in 1-5; “{scale}” does not.")
    return float(ends[1]), float(ends[2])


def mappings(columns: list[str] | None, choices: list[str] | None) -> tuple[dict[str, str], dict[str, str]]:
    """What --columns and --choices say, as `read_votes` takes it."""
    names = _mapping("--columns", "rater=worker,choice=winner", columns or [])
    return names, _mapping("--choices", "1=left,0=right", choices or [])


def _mapping(option: str, example: str, given: list[str]) -> dict[str, str]:
    mapping = {}
    for item in filter(str.strip, ",".join(given).split(",")):
        # A word for a choice may hold an equals sign itself, and what it means never does.
        parts = item.rpartition("=") if option == "--choices" else item.partition("=")
        key, _, value = (part.strip().lower() for part in parts)
        if not key or not value or key in mapping:
            raise UserError(f"{option} names each one once, as in {example}; “{item}” does not.")
        mapping[key] = value
    return mapping


def plan(
    win_rate: Annotated[float | None, typer.Option(help="The true win rate to detect. By default 0.6.")] = None,
    comparisons: Annotated[int, typer.Option(help="How many pairs of methods the study compares.")] = 1,
    kind: Annotated[str, typer.Option(help="choice, graded, rank or scale.", rich_help_panel=KIND)] = "choice",
    methods_per_trial: Annotated[
        int | None, typer.Option(min=1, help="By default 2 for a choice, and 4 for a ranking.", rich_help_panel=KIND)
    ] = None,
    methods: Annotated[
        int | None, typer.Option(min=2, help="How many there are; every two are compared.", rich_help_panel=KIND)
    ] = None,
    criteria: Annotated[int, typer.Option(help="How many questions each trial asks.", rich_help_panel=KIND)] = 1,
    samples: Annotated[int, typer.Option(help="Of each prompt.", rich_help_panel=KIND)] = 1,
    difference: Annotated[
        float | None,
        typer.Option(help="For ratings, the true difference to detect. By default 0.3.", rich_help_panel=KIND),
    ] = None,
    labels: Annotated[int, typer.Option(help="For ratings, the number of labels.", rich_help_panel=KIND)] = 5,
    prompts: Annotated[int, typer.Option(help="The size of the pool.")] = 1000,
    votes_per_rater: Annotated[int, typer.Option(help="The mean, over all comparisons.")] = 50,
    power: Annotated[float, typer.Option(help="The wanted chance of detecting it.")] = 0.8,
    alpha: Alpha = 0.05,
    live: Annotated[bool, typer.Option("--live", help="Plan for looks at a study of no fixed size.")] = False,
    ties: Annotated[float, typer.Option(help="The share of votes that are ties.", rich_help_panel=ASSUMED)] = 0,
    rater_sd: Annotated[float, typer.Option(help="How raters differ, in log-odds.", rich_help_panel=ASSUMED)] = 0.4,
    prompt_sd: Annotated[float, typer.Option(help="How prompts differ, in log-odds.", rich_help_panel=ASSUMED)] = 1.5,
    clickers: Annotated[float, typer.Option(help="The share who choose at random.", rich_help_panel=ASSUMED)] = 0.08,
    activity_sd: Annotated[
        float, typer.Option(help="How unevenly raters vote; 0 for a panel with a quota.", rich_help_panel=ASSUMED)
    ] = 1.2,
    seed: Annotated[int, typer.Option(help="For the simulation.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Work out how many raters and votes a study needs."""
    import analysis
    from study.cli.result_tables import print_plan

    people = analysis.Population(rater_sd=rater_sd, prompt_sd=prompt_sd, clickers=clickers, activity_sd=activity_sd)
    if (win_rate if kind == "scale" else difference) is not None:
        raise UserError("--difference is for --kind scale, and --win-rate for every other kind.")
    given: dict[str, Any] = {
        "win_rate": win_rate,
        "difference": difference,
        "methods": methods,
        "methods_per_trial": methods_per_trial,
    }
    design = analysis.Design(
        **{name: value for name, value in given.items() if value is not None},
        comparisons=comparisons,
        prompts=prompts,
        votes_per_rater=votes_per_rater,
        power=power,
        alpha=alpha,
        tie_share=ties,
        live=live,
        population=people,
        seed=seed,
        kind=kind,
        criteria=criteria,
        samples=samples,
        labels=labels,
    )
    with err.status("Simulating studies"):
        found = analysis.plan(design)
    if as_json:
        print_json(found.to_dict())
    else:
        print_plan(found)


COMMANDS: list[Callable[..., None]] = [results, report, analyze, plan]
