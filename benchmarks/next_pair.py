"""From a key press to the next pair on screen, in Chromium at 150 ms round trip and 10 Mbit/s, with 512 px images.

The baseline is our own page with its script blocked, where the key is Enter on the focused image. Both are timed
inside the browser, from the key event's own time stamp until a frame with both new images has been painted.
"""

import shutil
import sys
from typing import Any

import numpy as np
from playwright.sync_api import Browser, sync_playwright

from benchmarks import stage

NETWORK = {"offline": False, "latency": 150, "downloadThroughput": 10e6 / 8, "uploadThroughput": 10e6 / 8}
VOTE_EVERY_MS = 2000

# It looks at the start of each frame. A message posted then arrives once that frame has been painted.
STOPWATCH = """
addEventListener("keydown", (event) => {
  const trial = document.querySelector("[name=trial]").value;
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
    const isNew = document.querySelector("[name=trial]")?.value !== trial;
    if (!isNew || images.length !== 2 || !images.every(seen)) return watch();
    delete sessionStorage.pressed;
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => console.debug(performance.timeOrigin + performance.now() - at);
    port2.postMessage(null);
  });
}
watch();
"""


def waits(browser: Browser, url: str, votes: int, scripted: bool) -> list[float]:
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.add_init_script(STOPWATCH)
    network = page.context.new_cdp_session(page)
    network.send("Network.enable")
    network.send("Network.setBlockedURLs", {"urls": [] if scripted else ["*.js"]})
    network.send("Network.emulateNetworkConditions", NETWORK)
    page.goto(url)
    page.click("button.primary")
    page.wait_for_selector("#ballot")
    found = []
    page.wait_for_timeout(VOTE_EVERY_MS)
    for _ in range(votes):
        if not scripted:
            page.focus("button[value=left]")
        with page.expect_console_message(lambda message: message.type == "debug") as painted:
            page.keyboard.press("ArrowLeft" if scripted else "Enter")
        found.append(float(painted.value.text))
        page.wait_for_timeout(max(0, VOTE_EVERY_MS - found[-1]))
    page.close()
    return found


def measure(votes: int) -> dict[str, Any]:
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    with stage.fresh_installation("sqlite") as installation, sync_playwright() as playwright:
        stage.open_study(installation, prompts=votes + 40, methods=2, votes_each=votes + 40, image_size=512)
        installation.serve()
        browser, url = playwright.chromium.launch(executable_path=program), f"{installation.url}/s/{stage.SLUG}/"
        timed = {"ours": waits(browser, url, votes, True), "without_script": waits(browser, url, votes // 2, False)}
        stored = stage.query(installation, "SELECT count(*) FROM study_trial WHERE answers = '[0]'")[0][0]
        sizes = [file.stat().st_size for file in installation.home.glob("media/renditions/*/*.jpg")]
    result: dict[str, Any] = {
        name: {"votes": len(ms)} | {f"p{rank}_ms": round(float(np.percentile(ms, rank)), 1) for rank in (50, 95, 100)}
        for name, ms in timed.items()
    }
    return result | {
        "image_kb": round(float(np.mean(sizes)) / 1000),
        "lost": sum(map(len, timed.values())) - stored,
        "ratio": round(result["without_script"]["p95_ms"] / result["ours"]["p95_ms"], 1),
    }


def main() -> int:
    options = stage.command_line(__doc__).parse_args()
    result = measure(votes=10 if options.quick else 60)
    return stage.conclude(result, options.json, not result["lost"])


if __name__ == "__main__":
    sys.exit(main())
