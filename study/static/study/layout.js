// Fits the prompt and the images to the screen: the whole prompt first, then the largest images.

// From large type to small and then, where the prompt stands beside the images, to a wider column. See vote.css.
const STEPS = [[0, 0], [0.35, 0], [0.7, 0], [1, 0], [1, 0.25], [1, 0.5], [1, 0.75], [1, 1]];
const SCROLLING_STEP = STEPS[5]; // For a prompt that does not fit whatever we do.
const GOOD_ENOUGH = 0.93; // Of the largest images. Smaller type is not worth a few pixels more.

const page = document.querySelector("main");
const prompt = document.getElementById("prompt");
const picture = page.querySelector(".picture");

export function fit(stackings = [false, true]) {
  const tried = STEPS.flatMap((step) => stackings.map((stacked) => measure(step, stacked)));
  const whole = tried.filter((layout) => layout.isWhole);
  const layouts = whole.length ? whole : tried.filter((layout) => layout.step === SCROLLING_STEP);
  const largest = Math.max(...layouts.map((layout) => layout.size));
  const { step, stacked } = layouts.find((layout) => layout.size >= GOOD_ENOUGH * largest);
  arrange(step, stacked);
  offerMore(prompt);
}

function measure(step, stacked) {
  arrange(step, stacked);
  return { step, stacked, size: picture.offsetWidth, isWhole: prompt.scrollHeight <= prompt.clientHeight + 1 };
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
