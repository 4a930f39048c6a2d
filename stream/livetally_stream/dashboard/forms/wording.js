// The service's messages about files name the command's flags. This names the page's controls instead.

import { CHOICES, LABELS, LAYOUTS, TICKS } from "./reading.js";

const NAMES = { ...LABELS, kind: "Kind", classes: "Classes" };
const PHRASES = [
  [/`livetally restore` reads it/g, "use “Restore”, on the page of projects"],
  [/a file that `livetally backup` wrote/g, "a backup from livetally"],
  [/use `livetally send`/g, "upload it in parts"],
  [/--gold can take this file/g, "to use it, upload this file again as “Gold”"],
  [/add (?:--alias (?:'[^']*'|\S+) ?)+/g, (flags) => `give “Aliases” in the project's settings: ${flags.slice(4).split("--alias ").slice(1).map((pair) => pair.trim()).join(", ")}`],
  [/(?:say )?--missing ''/g, `ticking “${TICKS.keep_placeholders}”`],
  [/by giving that an empty name/g, "by choosing “None” there"],
  [/give (--[a-z-]+) an empty name/g, "say $1 ''"],
  [/ or all with --question all/g, ", or say --question all"],
];

// A user's own text is in quotes, and is matched only so that it is passed over.
const QUOTED = String.raw`'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"`;
const VALUE = String.raw`${QUOTED}|\d[\d.-]*|(?:all|multilabel|labelled-boxes|utf-8|xywh|cxcywh|xyxy)\b|[.,](?= or |$)`;
const FLAG = new RegExp(String.raw`(?<!\w)(?:${QUOTED})|(?:\b(say|add) )?--([a-z-]+)((?: (?:${VALUE})(?: --\2(?= ))?)*)`, "g");
const NEXT_SETTING = /(?<=['”\d]) (?=“[^”]+” set to)/g;

function valueInWords(name, value) {
  if (["''", '""'].includes(value)) return "“None”";
  if (value === "all") return "“All”";
  const choice = CHOICES[name]?.[1].find(([own]) => own === value);
  return choice ? `“${choice[1]}”` : value;
}

function flagInWords(whole, verb, flag, given) {
  const name = flag?.replaceAll("-", "_");
  if (!Object.hasOwn(NAMES, name)) return whole;
  const control = `“${NAMES[name]}”`;
  if (name in LAYOUTS) return `${verb ? "choose " : ""}the layout ${control}${given}`;
  if (name in TICKS) return `${verb ? "tick " : ""}${control}${given}`;
  if (!given) return `${verb ? "use " : ""}${control}`;
  const values = given.split(` --${flag}`).map((value) => valueInWords(name, value.trim())).join(" and ");
  return verb ? `set ${control} to ${values}` : `${control} set to ${values}`;
}

export const inPlainWords = (message) =>
  PHRASES.reduce((words, phrase) => words.replace(...phrase), message).replace(FLAG, flagInWords).replace(NEXT_SETTING, " and ");
