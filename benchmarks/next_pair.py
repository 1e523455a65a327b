"""From a key press to the next trial or criterion on screen, for each kind of study.

Chromium runs at 150 ms round trip and 10 Mbit/s, with 512 px images. The baseline is our own page with its script
blocked, where the key is Enter on the focused answer. Both are timed inside the browser, from the key event's own time
stamp until a frame with the new question and all its images has been painted. `ratio` is that of the worst kind.
"""

import json
import shutil
import sys
from typing import Any, NamedTuple

import numpy as np
from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks import stage

NETWORK = {"offline": False, "latency": 150, "downloadThroughput": 10e6 / 8, "uploadThroughput": 10e6 / 8}
VOTE_EVERY_MS, PICK_EVERY_MS = 2000, 300
SETTLE_MS = 500  # For a little less than this, the page takes no second answer.


class Design(NamedTuple):
    """A study, and one way to answer its trials."""

    criteria: dict[str, Any]
    methods: int
    keys: list[str]
    """For each criterion, the keys that answer it."""
    values: list[str]
    """For each criterion, the same answer as a form sends it."""
    stored: list[Any]


def _criterion(kind: str, **keys: Any) -> dict[str, Any]:
    return {"question": "Which image follows the text best?", "kind": kind, **keys}


DESIGNS = {
    "pair": Design({}, 2, ["ArrowLeft"], ["left"], [0]),
    "three_criteria": Design(
        {"quality": _criterion("choice", show_prompt=False), "fit": _criterion("choice"), "all": _criterion("choice")},
        2,
        ["ArrowLeft"] * 3,
        ["left"] * 3,
        [0] * 3,
    ),
    "graded_with_reference": Design(
        {"edit": _criterion("graded", show_reference=True)}, 2, ["1"], ["left_much"], ["left_much"]
    ),
    "rating": Design(
        {"fit": _criterion("scale", labels=["Bad", "Poor", "Fair", "Good", "Best"])}, 1, ["4"], ["4"], [4]
    ),
    "best_of_four_with_reference": Design({"best": _criterion("choice", show_reference=True)}, 4, ["3"], ["3"], [2]),
    "ranking_of_four_with_reference": Design(
        {"order": _criterion("rank", show_reference=True)}, 4, ["3 1 4"], ["3142"], [[2, 0, 3, 1]]
    ),
}

# It looks at the start of each frame. A message posted then arrives once that frame has been painted.
STOPWATCH = """
const asked = () => `${document.querySelector("[name=trial]")?.value} ${document.querySelector("#step")?.textContent}`;

addEventListener("keydown", (event) => {
  const trial = asked();
  sessionStorage.pressed = JSON.stringify({ at: performance.timeOrigin + event.timeStamp, trial });
  watch();
}, true);

function watch() {
  requestAnimationFrame(() => {
    if (!sessionStorage.pressed) return;
    const { at, trial } = JSON.parse(sessionStorage.pressed);
    const images = [...document.querySelectorAll("#ballot img")];
    const seen = (image) => image.complete && image.naturalWidth
      && image.checkVisibility({ visibilityProperty: true, opacityProperty: true });
    if (asked() === trial || images.length !== IMAGES || !images.every(seen)) return watch();
    delete sessionStorage.pressed;
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => console.debug(performance.timeOrigin + performance.now() - at);
    port2.postMessage(null);
  });
}
watch();
"""


def waits(browser: Browser, url: str, design: Design, trials: int, scripted: bool) -> list[float]:
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    has_reference = any(each.get("show_reference") for each in design.criteria.values())
    page.add_init_script(STOPWATCH.replace("IMAGES", str(design.methods + has_reference)))
    network = page.context.new_cdp_session(page)
    network.send("Network.enable")
    network.send("Network.setBlockedURLs", {"urls": [] if scripted else ["*.js"]})
    network.send("Network.emulateNetworkConditions", NETWORK)
    page.goto(url)
    page.click("button.primary")
    page.wait_for_selector("#ballot.showing" if scripted else "#ballot")
    found = []
    page.wait_for_timeout(VOTE_EVERY_MS)
    for keys, value in list(zip(design.keys, design.values, strict=True)) * trials:
        *earlier, last = keys.split() if scripted else [_focus(page, value)]
        for key in earlier:
            page.keyboard.press(key, delay=PICK_EVERY_MS)
        with page.expect_console_message(lambda message: message.type == "debug") as painted:
            page.keyboard.press(last)
        found.append(float(painted.value.text))
        page.wait_for_timeout(max(SETTLE_MS, VOTE_EVERY_MS - found[-1] - len(earlier) * PICK_EVERY_MS))
    page.close()
    return found


def _focus(page: Page, value: str) -> str:
    """Without the script: make the form ready to send that value, and return the key that sends it."""
    lists = page.locator("select").all()
    for number, places in enumerate(lists, 1):
        places.select_option(str(value.index(str(number)) + 1))
    page.focus(".answers .primary" if lists else f"button[name=choice][value='{value}']")
    return "Enter"


def measure(browser: Browser, design: Design, presses: int) -> dict[str, Any]:
    trials = -(-presses // len(design.keys))
    ties = {} if design.criteria else stage.SIDE.voting
    kind = stage.Kind({}, design.criteria, {"methods_per_trial": design.methods} | ties)
    with stage.fresh_installation("sqlite") as installation:
        size = trials + 40
        stage.open_study(installation, prompts=size, methods=design.methods, votes_each=size, image_size=512, kind=kind)
        installation.serve()
        url, counts = f"{installation.url}/s/{stage.SLUG}/", {"ours": trials, "without_script": trials // 2}
        timed = {name: waits(browser, url, design, count, name == "ours") for name, count in counts.items()}
        stored = stage.query(installation, "SELECT answers FROM study_trial WHERE answers <> ''")
        sizes = [file.stat().st_size for file in installation.home.glob("media/renditions/*/*.jpg")]
    result: dict[str, Any] = {
        name: {"presses": len(ms)} | {f"p{rank}_ms": round(float(np.percentile(ms, rank)), 1) for rank in (50, 95, 100)}
        for name, ms in timed.items()
    }
    return result | {
        "image_kb": round(float(np.mean(sizes)) / 1000),
        "lost": sum(counts.values()) - sum(json.loads(answers) == design.stored for (answers,) in stored),
        "ratio": round(result["without_script"]["p95_ms"] / result["ours"]["p95_ms"], 1),
    }


def main() -> int:
    parser = stage.command_line(__doc__)
    parser.add_argument("--kind", action="append", choices=DESIGNS, help="only this kind of study; may be repeated")
    parser.add_argument("--presses", type=int, default=60, help="how many to time in each kind")
    options = parser.parse_args()
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    with sync_playwright() as playwright:
        browser, presses = playwright.chromium.launch(executable_path=program), 10 if options.quick else options.presses
        kinds = {name: measure(browser, DESIGNS[name], presses) for name in options.kind or DESIGNS}
    result = {
        "kinds": kinds,
        "p95_ms": max(each["ours"]["p95_ms"] for each in kinds.values()),
        "lost": sum(abs(each["lost"]) for each in kinds.values()),
        "ratio": min(each["ratio"] for each in kinds.values()),
    }
    return stage.conclude(result, options.json, not result["lost"])


if __name__ == "__main__":
    sys.exit(main())
