// Small comforts on top of ordinary forms.

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  const field = target.previousElementSibling;
  field.select();
  // The clipboard API is missing on a lab network without TLS.
  if (navigator.clipboard) await navigator.clipboard.writeText(field.value);
  else document.execCommand("copy");
  target.textContent = "Copied";
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-submit]")) target.form.requestSubmit();
  if (target.dataset.all) for (const box of document.getElementsByName(target.dataset.all)) box.checked = target.checked;
});

function checkSize({ target }) {
  if (target.type !== "file") return;
  const size = [...target.files].reduce((sum, file) => sum + file.size, 0);
  target.setCustomValidity(size > Number(target.dataset.limit) ? `The limit is ${target.dataset.limitText}.` : "");
  if (size) target.reportValidity();
}
document.addEventListener("change", checkSize);

for (const name of ["dragenter", "dragleave", "drop"]) {
  document.addEventListener(name, ({ target }) => target.type === "file" && target.classList.toggle("over", name === "dragenter"));
}

// A field in a closed section cannot show what is wrong with it.
document.addEventListener("invalid", ({ target }) => target.closest("details")?.setAttribute("open", ""), true);

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (submitter?.dataset.confirm && !confirm(submitter.dataset.confirm)) return event.preventDefault();
  if (form.querySelector(".upload")) {
    event.preventDefault();
    upload(form, submitter);
  }
});

// A browser shows no progress for a form's own upload, and a zip can take minutes.
function upload(form, submitter) {
  const box = form.querySelector(".upload");
  const [status, bar] = box.children;
  const request = new XMLHttpRequest();
  const fail = (text) => {
    status.textContent = text;
    submitter.disabled = false;
  };
  request.upload.onprogress = ({ loaded, total }) => {
    bar.value = loaded / total;
    status.textContent = loaded < total ? `Uploading: ${Math.floor((100 * loaded) / total)}%` : "Storing the files";
  };
  request.onerror = () => fail("The upload broke off. Check the connection and try again.");
  request.onload = () => {
    if (request.responseURL !== form.action.split("#")[0]) return location.assign(request.responseURL);
    const answer = request.response?.querySelector("form:has(.upload)");
    if (answer) form.replaceWith(answer);
    else fail(request.response?.querySelector("main h1 + p")?.textContent ?? "The upload was refused.");
  };
  request.open("POST", form.action);
  request.responseType = "document";
  request.send(new FormData(form, submitter));
  box.hidden = false;
  submitter.disabled = true;
}

// The part of a page with the id "live" is renewed after as many seconds as its data-refresh says.
async function keepFresh() {
  const live = () => document.getElementById("live");
  while (live()?.dataset.refresh) {
    await new Promise((wake) => setTimeout(wake, 1000 * live().dataset.refresh));
    // A hidden tab asks for nothing, and so sets off no counting.
    const page = document.hidden ? null : await fetchAgain();
    if (!page) continue;
    const fresh = page.getElementById("live");
    if (!fresh) return location.reload(); // The login has ended, or the job has moved on.
    const typing = live().contains(document.activeElement) && document.activeElement.matches("input, select");
    if (!typing && fresh.outerHTML !== live().outerHTML) live().replaceWith(fresh);
  }
}

// Gives null while the server is out of reach.
async function fetchAgain() {
  try {
    const response = await fetch(location.href, { headers: { "X-Poll": "1" } });
    return response.status < 500 ? new DOMParser().parseFromString(await response.text(), "text/html") : null;
  } catch {
    return null;
  }
}

keepFresh();
document.querySelector("form[data-automatic]")?.requestSubmit();
document.querySelector(".tabs [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
