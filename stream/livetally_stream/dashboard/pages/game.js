// A game's settings, and what the project still needs before people can play it.

import { get } from "../api.js";
import { el } from "../dom.js";
import { count, percent } from "../format.js";
import { amend } from "../forms/amend.js";
import { ask, field, numberInput, tick } from "../forms/dialog.js";
import { region } from "../live.js";
import { button, card, heading, muted, scroller, tile } from "../parts.js";
import { may } from "../session.js";

function edit({ project, play }) {
  const whole = (name) => numberInput(name, play[name], { min: 0, max: 1e6, step: 1, required: true });
  ask("Game settings", "Save", [
    field("Share of gold", numberInput("gold_rate", play.gold_rate, { min: 0, max: 0.5, required: true }),
      "Up to 0.5. A player's first 20 answers get three times as much."),
    field("Visitors a minute", whole("anonymous"),
      "From one address. Above 0, anyone who can reach the service can join and answer. With 0, your server gives each player a token."),
    field("Requests a second", whole("rate_limit"), "For each player. With 0 there is no limit."),
    tick("show_ids", "Players see each other's ids, and not pseudonyms", { checked: play.show_ids }),
  ], async (form) => {
    const numbers = ["gold_rate", "anonymous", "rate_limit"].map((name) => [name, Number(form[name])]);
    await amend(project, "play", play, { ...Object.fromEntries(numbers), show_ids: Boolean(form.show_ids) });
    return "The game's settings are saved.";
  });
}

function lacks({ settings: { settle, play }, hasOpen, hasGold }) {
  const needs = [
    !hasOpen && "No item is open, so players would be handed nothing.",
    !settle && "There is no settle rule, so no item is finished and players see no points. Set one in the overview's Settings.",
    play.gold_rate > 0 && !hasGold && "There is no gold to mix in. Gold is optional, but it rates newcomers sooner.",
  ].filter(Boolean);
  return needs.length > 0 && card("Before people play", el("ul", {}, needs.map((need) => el("li", {}, need))));
}

function joining({ project, play }) {
  const start = play.anonymous ? `await Player.join({ project: "${project}" })` : `new Player({ project: "${project}", token })`;
  const code = [
    `import { Player } from "${new URL("livetally.js", location.href)}";`,
    "",
    `const player = ${start};`,
    "const [task] = await player.next();",
    "await player.answer(task, await askThePlayer(task));",
  ];
  return card("In your page",
    muted(play.anonymous ? "Visitors join by themselves." : "Visitors cannot join by themselves, so your server asks for each player's token."),
    scroller("The code of a game", el("pre", {}, code.join("\n"))));
}

function render(found) {
  const { project, play, working_set: size } = found.settings;
  return [
    heading("Game", "How items are handed to players in a browser.",
      may("admin", project) && button("Change", () => edit(found.settings), { class: "primary" })),
    el("div", { class: "tiles" },
      tile("Gold", percent(play.gold_rate), "of a player's items"),
      tile("Visitors", play.anonymous ? count(play.anonymous) : "None", play.anonymous ? "a minute from one address" : "players need a token"),
      tile("Requests", play.rate_limit ? count(play.rate_limit) : "Any", "a second for each player"),
      tile("Players see", play.show_ids ? "Ids" : "No ids", play.show_ids ? "in the leaderboard" : "but lasting pseudonyms"),
      tile("Working set", size ? count(size) : "All", "items asked at a time")),
    lacks(found),
    joining(found.settings),
  ];
}

export function gamePage(project) {
  async function load() {
    const [settings, { open, gold }] = await Promise.all([get([project]), get([project, "status"])]);
    return { settings, hasOpen: open > 0, hasGold: gold > 0 };
  }
  return region(load, render);
}
