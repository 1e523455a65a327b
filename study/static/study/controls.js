// Turns clicks, taps and keys into answers, and keeps a press that was meant for one question from reaching the next.

import { closeZoom, enlarge, flip, isHelping, isZoomed, whenClosed } from "./dialogs.js";

const SETTLE_MS = 400; // Longer than a double press, and shorter than anyone takes to look at two images.
const ANSWERS = "button[name=choice], [data-pick]";

const ballot = document.getElementById("ballot");

let isPainted = false;
let isStuck = false;
let settling = null;

// `painted` is for a question that can be seen, and `showing` for one that has been up long enough to be answered.
function update() {
  const isReady = isPainted && settling === null;
  ballot.classList.toggle("painted", isPainted);
  ballot.classList.toggle("showing", isReady);
  for (const button of ballot.querySelectorAll(ANSWERS)) button.setAttribute("aria-disabled", !takes(button.value));
}

function takes(choice) {
  return settling === null && (isPainted || (isStuck && choice === "skip"));
}

function settle() {
  clearTimeout(settling);
  settling = setTimeout(() => {
    settling = null;
    update();
  }, SETTLE_MS);
  update();
}

// A trial that is `stuck` does not load, and can only be skipped.
export function setTrial({ painted = false, stuck = false }) {
  const isReplaced = isPainted && !painted;
  [isPainted, isStuck] = [painted, stuck];
  if (isReplaced) settle();
  else update();
}

export function listen({ answer, pick, undo }) {
  let picked = {};

  function press(button) {
    if (!takes(button.value)) return isPainted || settle(); // Who presses while the images load may press again.
    if (!button.dataset.pick) {
      glow(button);
      return answer(button.value);
    }
    // A ranking takes presses as fast as they come, but a double tap must not give a place and take it away.
    if (picked.button === button && performance.now() - picked.at < SETTLE_MS) return;
    picked = { button, at: performance.now() };
    pick(Number(button.dataset.pick));
  }

  ballot.addEventListener("click", (event) => {
    const target = event.target.closest(`${ANSWERS}, .zoom, .picture, .original`);
    if (!target) return;
    event.preventDefault();
    if (!target.matches(ANSWERS)) return isPainted && enlarge(target.closest("[data-side]").dataset.side);
    if (event.detail) target.blur(); // A focus ring left on one answer would favour it next time.
    press(target);
  });

  document.getElementById("undo").addEventListener("click", (event) => {
    event.preventDefault();
    undo();
  });

  addEventListener("keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey || isHelping()) return;
    const key = keyOf(event);
    if (event.repeat) return key === "enter" && event.preventDefault();
    if (key === "z") return isZoomed() ? closeZoom() : isPainted && enlarge(ballot.querySelector(".side").dataset.side);
    if (isZoomed()) return flip(key) && event.preventDefault();
    if (key === "u" || key === "backspace") return undo();
    const hasKey = (button) => button.getAttribute("aria-keyshortcuts").toLowerCase().split(" ").includes(key);
    const button = [...ballot.querySelectorAll("[aria-keyshortcuts]")].find(hasKey);
    if (!button) return;
    event.preventDefault();
    document.activeElement.closest(".side *")?.blur();
    press(button);
  });

  // The second tap of a double tap that closes a dialog would land on an image.
  let pointed = false;
  addEventListener("pointerdown", () => (pointed = true));
  addEventListener("keydown", () => (pointed = false));
  whenClosed(() => pointed && settle());
  update();
}

// On a keyboard for another script, such as Arabic or Korean, a letter is known by its place. So is a digit, which
// on a French keyboard needs Shift.
function keyOf({ key, code }) {
  if (code.startsWith("Digit")) return code.at(-1);
  const isLatin = /^[ -~]+$/.test(key) && key !== "Process";
  return (isLatin ? key : code.replace("Key", "")).toLowerCase();
}

// The glow is outside the frame and brief, so that it neither hides nor favours the next image.
function glow(chosen) {
  if (matchMedia("(prefers-reduced-motion: reduce)").matches) return;
  const ring = (colour) => ({ boxShadow: `0 0 0 4px ${colour}` });
  chosen.animate([ring("#f2c14e"), ring("transparent")], 280);
}
