// Fits the prompt and the images to the screen: the whole prompt first, then the largest images.

// A step is how far the type shrinks, and how far the prompt's column widens where it has one. See vote.css.
const LARGER_TYPE = [[0, 0], [0.35, 0], [0.7, 0]];
const SMALLEST_TYPE = [[1, 0], [1, 0.25], [1, 0.5], [1, 0.75], [1, 1]];
const SCROLLING = [1, 0.5]; // For a prompt that does not fit whatever we do.
const GOOD_ENOUGH = 0.93; // Of the largest images. Smaller type is not worth a few pixels more.

const page = document.querySelector("main");
const prompt = document.getElementById("prompt");
const room = page.querySelector(".room");

const tried = new Map();
let arrangement; // The one in place.

const isReferring = () => page.classList.contains("referring");

// The images stand in even rows, with the reference beside them or above them.
function arrangements() {
  const shown = Number(page.dataset.shown);
  const widths = new Set(Array.from({ length: shown }, (_, rows) => Math.ceil(shown / (rows + 1))));
  const aboves = isReferring() ? [false, true] : [false];
  return [...widths].flatMap((across) => aboves.map((above) => ({ across, down: Math.ceil(shown / across), above })));
}

// Trying a layout puts it in place. Each trial waits for this, so it stops at the first that will do.
export function fit(among = arrangements()) {
  const likely = among.find((each) => JSON.stringify(each) === JSON.stringify(arrangement)) ?? among[0];
  const isPrompted = !page.classList.contains("unprompted");
  const tightest = isPrompted ? SMALLEST_TYPE.find((step) => showsWholePrompt(step, likely)) : LARGER_TYPE[0];
  const steps = tightest ? [...LARGER_TYPE, tightest] : [SCROLLING];
  arrange(steps.at(-1), likely);
  const { enough, best } = bestOf(among, steps.at(-1));
  const willDo = (step, each) => imageWidth(step, each) >= enough && (!tightest || showsWholePrompt(step, each));
  steps.some((step) => best.some((each) => willDo(step, each)));
  offerMore(prompt);
}

// The arrangements with the largest images at the step that is in place. Most trials leave them the same room.
function bestOf(among, step) {
  const { kind, shown } = page.dataset;
  const shape = page.style.getPropertyValue("--ratio");
  const key = JSON.stringify([among, kind, shown, isReferring(), shape, room.offsetWidth, room.offsetHeight]);
  if (!tried.has(key)) {
    const widths = among.map((each) => imageWidth(step, each));
    const enough = GOOD_ENOUGH * Math.max(...widths);
    tried.set(key, { enough, best: among.filter((_, index) => widths[index] >= enough) });
  }
  return tried.get(key);
}

function imageWidth(step, each) {
  arrange(step, each);
  return page.querySelector(".picture").offsetWidth;
}

function showsWholePrompt(step, each) {
  arrange(step, each);
  return [prompt, page].every((box) => box.scrollHeight <= box.clientHeight + 1);
}

function arrange([shrink, widen], each) {
  const { across, down, above } = (arrangement = each);
  for (const [name, value] of Object.entries({ shrink, widen, across, down })) page.style.setProperty(`--${name}`, value);
  page.classList.toggle("stacked", across === 1 && down > 1);
  page.classList.toggle("above", above);
}

// A prompt that is cut off fades out, and has a button for the rest.
export function offerMore(text) {
  text.parentElement.classList.toggle("cut", text.scrollTop + text.clientHeight < text.scrollHeight - 2);
}

for (const text of document.querySelectorAll(".prompt > p")) {
  text.addEventListener("scroll", () => offerMore(text));
  text.nextElementSibling.addEventListener("click", () => text.scrollBy(0, Math.max(text.clientHeight - 72, 32)));
}

function whenResized(element, act) {
  new ResizeObserver(() => requestAnimationFrame(act)).observe(element);
}

whenResized(page, () => {
  tried.clear();
  fit();
});
// A message may take room from the images, but must not make them change places under a finger.
whenResized(document.getElementById("status"), () => arrangement && fit([arrangement]));
