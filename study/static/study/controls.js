// Turns clicks, taps and keys into answers, and keeps a press that was meant for one pair from reaching the next.

import { closeZoom, enlarge, isHelping, isZoomed, whenClosed } from "./dialogs.js";
import { SIDES } from "./hand.js";

const SETTLE_MS = 400; // Longer than a double press, and shorter than anyone takes to look at two images.
const KEYS = { arrowleft: "left", arrowright: "right", e: "tie", b: "both_bad", s: "skip" };

const ballot = document.getElementById("ballot");
const button = (choice) => ballot.querySelector(`button[value="${choice}"]`);

let isPainted = false;
let isStuck = false;
let settling = null;

// `painted` is for a pair that can be seen, and `showing` for one that has been up long enough to be answered.
function update() {
  const isReady = isPainted && settling === null;
  ballot.classList.toggle("painted", isPainted);
  ballot.classList.toggle("showing", isReady);
  for (const choice of ballot.elements.choice) choice.setAttribute("aria-disabled", !takes(choice.value));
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

// A pair that is `stuck` does not load, and can only be skipped.
export function setPair({ painted = false, stuck = false }) {
  const isReplaced = isPainted && !painted;
  [isPainted, isStuck] = [painted, stuck];
  if (isReplaced) settle();
  else update();
}

export function listen({ answer, undo }) {
  function choose(choice) {
    if (!button(choice)) return;
    if (takes(choice)) {
      glow(button(choice));
      answer(choice);
    } else if (!isPainted) {
      settle(); // Someone who presses while the images load may be about to press again.
    }
  }

  ballot.addEventListener("click", (event) => {
    const target = event.target.closest("[name=choice], .zoom");
    if (!target) return;
    event.preventDefault();
    if (target.matches(".zoom")) return isPainted && enlarge(target.closest(".side").dataset.side);
    choose(target.value);
    if (event.detail) target.blur(); // A focus ring left on one side would favour it in the next pair.
  });

  document.getElementById("undo").addEventListener("click", (event) => {
    event.preventDefault();
    undo();
  });

  addEventListener("keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey || isHelping()) return;
    const key = keyOf(event);
    if (event.repeat) return key === "enter" && event.preventDefault();
    if (key === "z") return isZoomed() ? closeZoom() : isPainted && enlarge(SIDES[0]);
    if (key === "u") return isZoomed() || undo();
    const choice = KEYS[key];
    if (!choice) return;
    event.preventDefault();
    if (isZoomed()) return SIDES.includes(choice) && enlarge(choice);
    choose(choice);
    document.activeElement.closest(".side *")?.blur();
  });

  // The second tap of a double tap that closes a dialog would land on an image.
  let pointed = false;
  addEventListener("pointerdown", () => (pointed = true));
  addEventListener("keydown", () => (pointed = false));
  whenClosed(() => pointed && settle());
  update();
}

// On a keyboard for another script, such as Arabic or Korean, a letter is known by its place.
function keyOf({ key, code }) {
  const isLatin = /^[ -~]+$/.test(key) && key !== "Process";
  return (isLatin ? key : code.replace("Key", "")).toLowerCase();
}

// The glow is outside the frame and brief, so that it neither hides nor favours the next image.
function glow(chosen) {
  if (matchMedia("(prefers-reduced-motion: reduce)").matches) return;
  const ring = (colour) => ({ boxShadow: `0 0 0 4px ${colour}` });
  chosen.animate([ring("#f2c14e"), ring("transparent")], 280);
}
