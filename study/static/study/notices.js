// Messages to the rater. Each stays until the code that knows better takes it away.
// Their words are in templates/rater/messages.html, in the study's language.

const board = document.getElementById("status");
const wording = document.getElementById("messages").content;

// Shows or removes one message. `count` fills in its number, if it has one.
export function tell(name, isTrue, count) {
  const selector = `[data-message="${name}"]`;
  if (!isTrue) return board.querySelector(selector)?.remove();
  const message = board.querySelector(selector) ?? board.appendChild(wording.querySelector(selector).cloneNode(true));
  const number = message.querySelector("data");
  if (number && number.textContent !== String(count)) number.textContent = number.value = count;
}

export function whenPressed(name, act) {
  board.addEventListener("click", ({ target }) => target.closest(`[data-message="${name}"] button`) && act());
}
