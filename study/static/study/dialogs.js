// Help and zoom. While either is open, nothing casts a vote.

import { offerMore } from "./layout.js";

const help = document.getElementById("help");
const zoom = document.getElementById("zoom");
const frame = document.getElementById("enlarged");
const prompt = zoom.querySelector(".prompt > p");

export const isHelping = () => help.open;
export const isZoomed = () => zoom.open;
export const closeZoom = () => zoom.close();

export function whenClosed(act) {
  for (const dialog of [help, zoom]) dialog.addEventListener("close", act);
}

// The other image takes this one's place, at the same scale and spot, so that differences stand out.
export function enlarge(side) {
  const { scrollLeft, scrollTop } = frame;
  frame.replaceChildren(document.querySelector(`#ballot [data-side="${side}"] img`).cloneNode());
  frame.scrollTo(scrollLeft, scrollTop);
  for (const flip of zoom.querySelectorAll("[data-side]")) {
    flip.setAttribute("aria-pressed", flip.dataset.side === side);
  }
  if (zoom.open) return;
  frame.classList.remove("magnified");
  prompt.textContent = document.getElementById("prompt").textContent;
  zoom.showModal();
  prompt.scrollTop = 0;
  offerMore(prompt);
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
