// A rater's answers to one trial so far. `given` has one for each criterion that is done. `picks` are the images of a
// ranking that is under way, best first and counted from 1. `ms` is the time that they took.

export const BLANK = { given: [], picks: [], ms: 0 };

export const isBlank = ({ given, picks }) => !given.length && !picks.length;

// Whether the answers of an ended trial are a vote.
export const isVote = ([choice]) => Boolean(choice) && !/^(skip|broken|report_.*)$/.test(choice);

export const withChoice = (sheet, choice) => ({ ...sheet, given: [...sheet.given, choice], picks: [] });

// An image that has a place loses it. The last place fills itself.
export function withPick(sheet, image, shown) {
  if (sheet.picks.includes(image)) return { ...sheet, picks: sheet.picks.filter((other) => other !== image) };
  const picks = [...sheet.picks, image];
  const rest = Array.from({ length: shown }, (_, place) => place + 1).filter((other) => !picks.includes(other));
  return rest.length > 1 ? { ...sheet, picks } : withChoice(sheet, [...picks, ...rest].join(""));
}

// As it was before the last press.
export function takenBack(sheet, steps) {
  if (sheet.picks.length) return { ...sheet, picks: sheet.picks.slice(0, -1) };
  const given = sheet.given.slice(0, -1);
  const picks = steps[given.length].kind === "rank" ? [...sheet.given.at(-1).slice(0, -2)].map(Number) : [];
  return { ...sheet, given, picks };
}
