// Help and zoom. While either is open, nothing casts a vote.

import { offerMore } from "./layout.js";
import { ratioOf } from "./view.js";

const help = document.getElementById("help");
const zoom = document.getElementById("zoom");
const frame = document.getElementById("enlarged");
const prompt = zoom.querySelector(".prompt > p");

export const isHelping = () => help.open;
export const isZoomed = () => zoom.open;

export function closeZoom() {
  zoom.close();
  prompt.textContent = ""; // The next criterion may hide it.
}

export function whenClosed(act) {
  for (const dialog of [help, zoom]) dialog.addEventListener("close", act);
}

// Another image takes this one's place, at the same scale and spot, so that differences stand out.
export function enlarge(side) {
  const { scrollLeft, scrollTop } = frame;
  const image = document.querySelector(`#ballot [data-side="${side}"] img`);
  frame.style.setProperty("--ratio", ratioOf(image));
  frame.replaceChildren(image.cloneNode());
  frame.scrollTo(scrollLeft, scrollTop);
  for (const button of zoom.querySelectorAll("[data-side]")) {
    button.setAttribute("aria-pressed", button.dataset.side === side);
  }
  if (zoom.open) return;
  frame.classList.remove("magnified");
  prompt.textContent = document.getElementById("prompt").textContent || document.getElementById("question").textContent;
  zoom.showModal();
  prompt.scrollTop = 0;
  offerMore(prompt);
}

// An arrow key goes to the next image, and a digit to that image. Says whether the key was one of those.
export function flip(key) {
  const sidesOf = (images) => [...document.querySelectorAll(images)].map((image) => image.closest("[data-side]").dataset.side);
  const all = sidesOf("#ballot img");
  const step = { arrowleft: -1, arrowright: 1 }[key];
  const current = all.indexOf(zoom.querySelector("[aria-pressed=true]").dataset.side);
  const side = step ? (all[current + step] ?? all[current]) : sidesOf("#ballot .side img")[key - 1];
  if (side) enlarge(side);
  return Boolean(side);
}

// The spot that was pressed stays where it is.
function magnify({ clientX, clientY }) {
  const before = frame.firstChild.getBoundingClientRect();
  frame.classList.toggle("magnified");
  const after = frame.firstChild.getBoundingClientRect();
  const scale = after.width / before.width;
  frame.scrollBy(
    after.left + (clientX - before.left) * scale - clientX,
    after.top + (clientY - before.top) * scale - clientY,
  );
}

frame.addEventListener("click", magnify);
zoom.addEventListener("click", ({ target }) => target.dataset.side && enlarge(target.dataset.side));

// Without this script Help is a popover. As a modal dialog it also keeps the keyboard, and works in older browsers.
help.removeAttribute("popover");
for (const button of document.querySelectorAll("[popovertarget]")) {
  button.removeAttribute("popovertarget");
  button.addEventListener("click", () => (help.open ? help.close() : help.showModal()));
}
