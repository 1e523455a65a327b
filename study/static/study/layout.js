// Fits the prompt and the images to the screen: the whole prompt first, then the largest images.

// A step is how far the type shrinks, and how far the prompt's column widens where it has one. See vote.css.
const LARGER_TYPE = [[0, 0], [0.35, 0], [0.7, 0]];
const SMALLEST_TYPE = [[1, 0], [1, 0.25], [1, 0.5], [1, 0.75], [1, 1]];
const SCROLLING = [1, 0.5]; // For a prompt that does not fit whatever we do.
const GOOD_ENOUGH = 0.93; // Of the largest images. Smaller type is not worth a few pixels more.

const page = document.querySelector("main");
const prompt = document.getElementById("prompt");
const picture = page.querySelector(".picture");

// Trying a layout puts it in place. Each trial waits for this, so it stops at the first that will do.
export function fit(stackings = [false, true]) {
  const tightest = SMALLEST_TYPE.find((step) => showsWholePrompt(step, stackings[0]));
  const steps = tightest ? [...LARGER_TYPE, tightest] : [SCROLLING];
  const largest = Math.max(...stackings.map((stacked) => imageWidth(steps.at(-1), stacked)));
  const willDo = (step, stacked) =>
    imageWidth(step, stacked) >= GOOD_ENOUGH * largest && (!tightest || showsWholePrompt(step, stacked));
  steps.some((step) => stackings.some((stacked) => willDo(step, stacked)));
  offerMore(prompt);
}

function imageWidth(step, stacked) {
  arrange(step, stacked);
  return picture.offsetWidth;
}

function showsWholePrompt(step, stacked) {
  arrange(step, stacked);
  return prompt.scrollHeight <= prompt.clientHeight + 1;
}

function arrange([shrink, widen], stacked) {
  page.style.setProperty("--shrink", shrink);
  page.style.setProperty("--widen", widen);
  page.classList.toggle("stacked", stacked);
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
whenResized(document.getElementById("status"), () => fit([page.classList.contains("stacked")]));
