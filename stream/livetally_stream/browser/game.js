// The demo's game. It has a player's token and the client, and no server of its own.

import { LivetallyError, Player } from "./livetally.js";

const project = new URLSearchParams(location.search).get("project") ?? "demo-game";
const byId = (id) => document.getElementById(id);
const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
const setText = (id, text) => byId(id).textContent === text || (byId(id).textContent = text);
const say = (text) => setText("message", text);

let player = null;
let answered = 0;
let hasAnswers = false; // until then, the dashboard has no page for the player

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// Resolves to whether the picture could be shown. Until then, the last task's picture is still in view.
async function showPicture(address) {
  const picture = Object.assign(byId("picture"), { src: address });
  picture.hidden = await picture.decode().then(() => false, () => true);
  return !picture.hidden;
}

// Shows the options, and resolves to the one that is pressed, or to null for a skip.
function choose(options) {
  const focused = [...byId("choices").children].indexOf(document.activeElement);
  return new Promise((resolve) => {
    byId("choices").replaceChildren(
      ...options.map((option) => element("button", { onclick: () => resolve(option) }, option)),
      element("button", { className: "skip", onclick: () => resolve(null) }, "Skip"),
    );
    byId("choices").children[focused]?.focus();
  });
}

// Shows the right answer in training, and resolves when the player has read it.
function teach({ value, score }) {
  say(score === 1 ? `Right: it is ${value}.` : `The right answer is ${value}.`);
  return new Promise((resolve) => {
    byId("choices").replaceChildren(element("button", { onclick: resolve }, "Next"));
    byId("choices").firstChild.focus();
  });
}

function showNoTask(text) {
  byId("picture").hidden = true;
  byId("choices").replaceChildren();
  say(text);
}

function prompt({ stage }) {
  if (stage?.name === "training") return `Practice, ${stage.done + 1} of ${stage.most}. What shape is this galaxy?`;
  if (stage) return `Entry test, question ${stage.done + 1} of at most ${stage.most}. A skip counts as wrong.`;
  return answered ? `You have sorted ${answered}.` : "What shape is this galaxy?";
}

async function playRound() {
  const [task] = await player.next();
  if (!task) {
    showNoTask("There is nothing to sort just now.");
    return pause(2);
  }
  const canSee = await showPicture(task.metadata.image_url);
  say(canSee ? prompt(task) : "This picture cannot be shown. Skip it, or reload to try again.");
  const value = await choose(canSee ? (task.metadata.options ?? []) : []);
  for (const button of byId("choices").children) button.ariaDisabled = "true";
  if (value === null) await player.skip(task);
  else if (await player.answer(task, value)) {
    hasAnswers = true;
    if (!task.stage) answered++;
  }
  if (task.lesson) await teach(task.lesson);
}

// Their token has expired, or the project is gone. The next round joins again.
function forgetPlayer() {
  [player, answered, hasAnswers] = [null, 0, false];
  setText("points", "0");
  setText("rank", "");
  byId("leaders").replaceChildren();
  byId("dashboard").hidden = true;
}

async function play() {
  for (;;) {
    try {
      player ??= await Player.join({ project });
      await playRound();
    } catch (error) {
      if (!(error instanceof LivetallyError)) throw error;
      if (error.status === 401) forgetPlayer();
      showNoTask(error.forPlayer);
      await pause(5); // a ban may be lifted, or the game may open
    }
  }
}

async function showPoints() {
  const [me, leaders] = await Promise.all([player.me(), player.leaderboard({ limit: 8 })]);
  setText("points", me.points.toLocaleString("en"));
  setText("rank", `· rank ${me.rank}`);
  byId("leaders").replaceChildren(...leaders.map(({ annotator, points }) => {
    const isOwn = annotator === me.annotator;
    const score = element("span", {}, points.toLocaleString("en"));
    return element("li", { className: isOwn ? "own" : "" }, isOwn ? "You" : annotator, score);
  }));
  const page = `./#/${encodeURIComponent(project)}/annotator?id=${encodeURIComponent(me.annotator)}`;
  Object.assign(byId("dashboard"), { href: page, hidden: !hasAnswers && !me.history.length });
}

// A refusal is left for `play` to explain, which meets it at the player's next answer.
async function followPoints() {
  for (; ; await pause(1)) {
    if (player && !document.hidden) await showPoints().catch((error) => error instanceof LivetallyError || Promise.reject(error));
  }
}

await Promise.all([play(), followPoints()]);
