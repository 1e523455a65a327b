// Requests to our server, and waiting between attempts.

const PATIENCE_MS = 15_000;
const FIRST_DELAY_MS = 300;
const LONGEST_DELAY_MS = 4000;

// Where answers go, and which of the raters of this browser the page belongs to.
export const { vote: VOTE_ADDRESS, seat: SEAT } = document.getElementById("status").dataset;

const sleepers = new Set();

export function request(address, options = {}) {
  return fetch(address, { signal: AbortSignal.timeout(PATIENCE_MS), ...options });
}

// A reply counts only if it is ours: a hotel's login page or a proxy's error must not pass for an acknowledgement.
export async function post(address, fields) {
  const repeated = ([name, values]) => [values].flat().map((value) => [name, value]);
  const body = new URLSearchParams(Object.entries({ ...fields, seat: SEAT }).flatMap(repeated));
  const options = { method: "POST", body, headers: { Accept: "application/json" } };
  const reply = await (await request(address, { ...options, keepalive: true })).json();
  if (!reply.outcome && !reply.cards) throw new Error("not our reply");
  return reply;
}

// Waits longer after each failure, by an amount that keeps a crowd from coming back all at once.
export function backOff(failures) {
  const delay = Math.min(FIRST_DELAY_MS * 2 ** (failures - 1), LONGEST_DELAY_MS);
  return new Promise((resolve) => {
    const wake = () => {
      sleepers.delete(wake);
      resolve();
    };
    sleepers.add(wake);
    setTimeout(wake, delay * (0.75 + Math.random() / 2));
  });
}

export function retryNow() {
  for (const wake of sleepers) wake();
}

addEventListener("online", retryNow);
