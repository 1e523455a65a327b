// Fits the prompt and the images to the screen: the whole prompt first, then the largest images.

// A step is how far the type shrinks, and how far the prompt's column widens where it has one. See vote.css.
const LARGER_TYPE = [[0, 0], [0.35, 0], [0.7, 0]];
const SMALLEST_TYPE = [[1, 0], [1, 0.25], [1, 0.5], [1, 0.75], [1, 1]];
const SCROLLING = [1, 0.5]; // For a prompt that does not fit whatever we do.
const GOOD_ENOUGH = 0.93; // Of the largest images. Smaller type is not worth a few pixels more.

const page = document.querySelector("main");
const prompt = document.getElementById("prompt");

let arrangement; // The one in place.

// The images stand in even rows, with the reference beside them or above them.
function arrangements() {
  const shown = Number(page.dataset.shown);
  const widths = new Set(Array.from({ length: shown }, (_, rows) => Math.ceil(shown / (rows + 1))));
  const aboves = page.classList.contains("referring") ? [false, true] : [false];
  return [...widths].flatMap((across) => aboves.map((above) => ({ across, down: Math.ceil(shown / across), above })));
}

// Trying a layout puts it in place. Each trial waits for this, so it stops at the first that will do.
export function fit(among = arrangements()) {
  const isPrompted = !page.classList.contains("unprompted");
  const tightest = isPrompted ? SMALLEST_TYPE.find((step) => showsWholePrompt(step, among[0])) : SMALLEST_TYPE[0];
  const steps = tightest ? [...LARGER_TYPE, tightest] : [SCROLLING];
  const widths = among.map((each) => imageWidth(steps.at(-1), each));
  const enough = GOOD_ENOUGH * Math.max(...widths);
  const best = among.filter((_, index) => widths[index] >= enough);
  const willDo = (step, each) => imageWidth(step, each) >= enough && (!tightest || showsWholePrompt(step, each));
  steps.some((step) => best.some((each) => willDo(step, each)));
  offerMore(prompt);
}

function imageWidth(step, tried) {
  arrange(step, tried);
  return page.querySelector(".picture").offsetWidth;
}

function showsWholePrompt(step, tried) {
  arrange(step, tried);
  return prompt.scrollHeight <= prompt.clientHeight + 1;
}

function arrange([shrink, widen], tried) {
  const { across, down, above } = (arrangement = tried);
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

whenResized(page, () => fit());
// A message may take room from the images, but must not make them change places under a finger.
whenResized(document.getElementById("status"), () => arrangement && fit([arrangement]));
