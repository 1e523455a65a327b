// Fills the form in for one criterion of one card. The server has rendered its parts: see study/rater/ballots.py.

const page = document.querySelector("main");
const element = (id) => document.getElementById(id);
const parts = new Map([...page.querySelectorAll("[data-part]")].map((part) => [part, null])); // And what each holds.

let asked;

// All but the prompt and the images, which come together once they have loaded.
export function showForm(card, step) {
  const shown = card.images.length;
  const focused = document.activeElement;
  for (const [part, before] of parts) {
    const html = step.parts[shown][part.dataset.part];
    if (html === before) continue;
    part.innerHTML = html;
    parts.set(part, html);
  }
  Object.assign(page.dataset, { kind: step.kind, shown });
  page.classList.toggle("unprompted", !step.prompt);
  page.classList.toggle("referring", Boolean(step.reference && card.reference));
  element("prompt").textContent = "";
  if (step !== asked) showQuestion(step);
  if (!focused.isConnected) page.querySelector("h1").focus();
}

function showQuestion(step) {
  for (const id of ["step", "position", "question"]) element(id).textContent = step[id];
  // The images stay as they are, so the eye must be drawn to what has changed.
  if (asked && !matchMedia("(prefers-reduced-motion: reduce)").matches) {
    element("question").animate([{ color: "#f2c14e" }, { color: "#f2c14e" }, {}], 900);
  }
  asked = step;
}

// `images` are in the order shown, and the reference, if the card has one, comes last.
export function showCard(card, step, images) {
  const frames = [...page.querySelectorAll(".picture, .original")];
  const original = frames.shift();
  // Two cards may share an image, in any place, so every place is emptied before any is filled.
  for (const image of page.querySelectorAll("#ballot img")) image.remove();
  frames.forEach((frame, place) => fill(frame, images[place]));
  page.style.setProperty("--ratio", ratioOf(images[0]));
  if (step.reference && card.reference) {
    fill(original, images.at(-1).cloneNode()); // It may be one of the images too.
    page.style.setProperty("--reference-ratio", ratioOf(images.at(-1)));
  }
  element("prompt").textContent = step.prompt ? card.prompt : "";
  element("prompt").scrollTop = 0;
  element("ballot").elements.trial.value = card.trial;
}

export const ratioOf = (image) => image.naturalWidth / image.naturalHeight;

function fill(frame, image) {
  image.alt = frame.dataset.alt;
  frame.append(image);
  frame.parentElement.querySelector(".zoom").href = image.src;
}

export function showPicks(picks) {
  const hint = page.querySelector("[data-ordinals]");
  const ordinals = hint?.dataset.ordinals.split("|");
  const buttons = [...page.querySelectorAll("[data-pick]")];
  buttons.forEach((button, place) => {
    button.setAttribute("aria-pressed", picks.includes(place + 1));
    button.querySelector(".rank").textContent = ordinals[picks.indexOf(place + 1)] ?? "";
  });
  hint?.classList.toggle("begun", picks.length > 0);
  element("ranked").textContent = picks.map((image, rank) => `${ordinals[rank]}: ${buttons[image - 1].dataset.alt}.`).join(" ");
}
