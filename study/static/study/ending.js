// For the pages that follow the trials: sends the answers that the browser still holds, and copies the completion code.

import { Courier } from "./courier.js";
import { Outbox } from "./outbox.js";

const outbox = new Outbox();
const hadAnswers = outbox.size > 0;

// Those answers may change what this page has to say.
new Courier(outbox, { nextJob: () => null }).run().then(() => hadAnswers && location.reload());

const copy = document.getElementById("copy");
if (copy && navigator.clipboard) {
  copy.hidden = false;
  copy.addEventListener("click", async () => {
    await navigator.clipboard.writeText(document.querySelector(".code").textContent);
    copy.textContent = copy.dataset.done;
  });
}
