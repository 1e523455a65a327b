"""The API's calls, for benchmarks.features: each through the client, on a served study of that benchmark's size."""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import diptych
from benchmarks.installation import Installation


def time_calls(site: Installation, methods: tuple[str, ...]) -> dict[str, dict[str, float]]:
    """`site` serves the study “large”, and its folder has that study's files. Those that write make another study."""
    there, figures = diptych.connect(site.url, site.env["DIPTYCH_TOKEN"]), {}
    large = there.study("large")

    def timed(name: str, call: Callable[[], object]) -> None:
        start = time.perf_counter()
        call()
        figures[f"API {name}"] = {"seconds": round(time.perf_counter() - start, 3)}
        print(f"  API {name}: {figures[f'API {name}']}", file=sys.stderr)

    for name in ("settings", "prompts"):
        timed(name, lambda name=name: getattr(large, name))
    for name in ("status", "results", "votes", "raters", "scores", "history"):
        timed(name, getattr(large, name))
    for name in ("studies", "pools"):
        timed(name, getattr(there, name))
    rater, prompts = large.raters()["rater"][0], large.prompts
    timed("exclude and restore", lambda: (large.exclude(rater, "timing"), large.restore(rater)))
    timed("export", lambda: large.export("arena", site.folder / "sent.jsonl"))
    timed("candidates", lambda: list(there.connection.pages("/studies/large/candidates", method=methods[0])))

    timed("create_pool", lambda: there.create_pool("sent", prompts))
    timed("create_study", lambda: there.create_study("sent", prompts, baseline=methods[0], simulated=True))
    study = there.study("sent")
    timed("add_prompts", lambda: study.add_prompts({"extra": "one more"}))
    timed("update", lambda: study.update(image_size=large.settings["image_size"]))
    files = {method: {key: Path(site.folder, method, f"{key}.jpg") for key in prompts} for method in methods}
    timed("add_images", lambda: [study.add_images(method, files[method], progress=False) for method in methods[:-1]])
    timed("open", study.open)
    rows = [{"prompt": key, "method": methods[0], "scorer": "own", "score": len(key)} for key in prompts]
    timed("add_scores", lambda: study.add_scores(rows))
    pair = {"left": methods[0], "right": methods[1], "choice": "left"}
    votes = [{"rater": f"r{number // 50}", "prompt": key} | pair for number, key in enumerate(prompts)]
    timed("add_votes", lambda: study.add_votes("pilot", votes))
    timed("pause and close", lambda: (study.pause(), study.close()))
    timed("publish and unpublish", lambda: (study.publish(), study.unpublish()))
    timed("delete", lambda: study.delete(with_votes=True))
    return figures
