// Where a span's positions fall in an item's text. They count characters or tokens, and no setting
// says which, so it is worked out from the spans themselves.

const SPANS_LOOKED_AT = 200;
// Two letters of one word. Scripts that have no spaces are left out, since a span may end anywhere in them.
const INSIDE_A_WORD = /^(?:(?![\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}])[\p{L}\p{N}]){2}$/u;

// By project: {unit, isChosen}. An item with no telling spans goes by the last that had some.
const units = new Map();

export const unitOf = (project) => units.get(project)?.unit ?? "characters";
export const chooseUnit = (project, unit) => units.set(project, { unit, isChosen: true });

const listedTokens = (metadata) => (Array.isArray(metadata?.tokens) && metadata.tokens.every((it) => typeof it === "string") ? metadata.tokens : null);

// An item's text, or null if it has none.
export const textOf = (metadata) => (typeof metadata?.text === "string" ? metadata.text : listedTokens(metadata)?.join(" ")) || null;

// The start and end in the text of each character or token. Tokens are those that the metadata
// lists, or else the text between spaces.
export function piecesOf(metadata, unit) {
  const text = textOf(metadata) ?? "";
  const tokens = unit === "tokens" ? listedTokens(metadata) ?? text.match(/\S+/g) ?? [] : [...text];
  let end = 0;
  return tokens.map((token) => {
    const start = text.indexOf(token, end);
    return start < 0 ? [end, end] : [start, (end = start + token.length)];
  });
}

// Spans count tokens if they fit that way, and most would cut a word if they counted characters.
export function learnUnit(project, { metadata, estimate, answers }) {
  const characters = [...textOf(metadata) ?? ""];
  const spans = [estimate ?? [], ...answers.map(({ value }) => value)].flat().slice(0, SPANS_LOOKED_AT);
  if (!characters.length || !spans.length || units.get(project)?.isChosen) return;
  const cutsAWord = (at) => INSIDE_A_WORD.test(`${characters[at - 1] ?? ""}${characters[at] ?? ""}`);
  const isOdd = ({ start, end }) => cutsAWord(start) || cutsAWord(end) || /\s/.test(`${characters[start]}${characters[end - 1]}`);
  const tokens = piecesOf(metadata, "tokens").length;
  if (spans.some(({ end }) => end > tokens)) units.set(project, { unit: "characters" });
  else if (2 * spans.filter(isOdd).length > spans.length) units.set(project, { unit: "tokens" });
}

// The span that covers a selection in a text box, or null if that is empty. A text box holds each
// Windows line end as one character, where the text has two.
export function spanOfSelection(metadata, unit, { selectionStart, selectionEnd }) {
  const characters = textOf(metadata).match(/\r\n|[^]/g);
  const [from, to] = [selectionStart, selectionEnd].map((at) => characters.slice(0, at).join("").length);
  const pieces = piecesOf(metadata, unit);
  const [start, end] = [pieces.findIndex(([, last]) => last > from), pieces.findLastIndex(([first]) => first < to) + 1];
  return from < to && start >= 0 && start < end ? [start, end] : null;
}
