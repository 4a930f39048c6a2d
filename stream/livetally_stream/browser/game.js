// The demo's game. It has a player's token and the client, and no server of its own.

import { Player } from "./livetally.js";

const project = new URLSearchParams(location.search).get("project") ?? "demo-game";
const byId = (id) => document.getElementById(id);
const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
const setText = (id, text) => byId(id).textContent === text || (byId(id).textContent = text);
const say = (text) => setText("message", text);

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// Shows the task, and resolves to the option that is pressed, or to null for a skip.
function choose({ metadata }) {
  Object.assign(byId("picture"), { src: metadata.image_url, hidden: false });
  const focused = [...byId("choices").children].indexOf(document.activeElement);
  return new Promise((resolve) => {
    byId("choices").replaceChildren(
      ...metadata.options.map((option) => element("button", { onclick: () => resolve(option) }, option)),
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

function explain({ action, reason, until }) {
  const end = until ? ` until ${new Date(until).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" })}` : "";
  return `You are ${action === "ban" ? "banned" : "paused"}${end}${reason ? `: ${reason}` : ""}.`;
}

function prompt({ stage }, answered) {
  if (stage?.name === "training") return `Practice, ${stage.done + 1} of ${stage.most}. What shape is this galaxy?`;
  if (stage) return `Entry test, question ${stage.done + 1} of at most ${stage.most}. A skip counts as wrong.`;
  return answered ? `You have sorted ${answered}.` : "What shape is this galaxy?";
}

async function play(player) {
  for (let answered = 0; ; ) {
    try {
      const [task] = await player.next();
      if (!task) {
        showNoTask("There is nothing to sort just now.");
        await pause(2);
        continue;
      }
      say(prompt(task, answered));
      const value = await choose(task);
      for (const button of byId("choices").children) button.ariaDisabled = "true";
      if (value === null) await player.skip(task);
      else if ((await player.answer(task, value)) && !task.stage) answered++;
      if (task.lesson) await teach(task.lesson);
    } catch (error) {
      if (!error.stopped) throw error;
      showNoTask(explain(error.stopped));
      await pause(5); // the pause may end, or be lifted
    }
  }
}

async function showPoints(player) {
  const [me, leaders] = await Promise.all([player.me(), player.leaderboard({ limit: 8 })]);
  setText("points", me.points.toLocaleString("en"));
  setText("rank", `· rank ${me.rank}`);
  byId("leaders").replaceChildren(...leaders.map(({ annotator, points }) => {
    const isOwn = annotator === me.annotator;
    const score = element("span", {}, points.toLocaleString("en"));
    return element("li", { className: isOwn ? "own" : "" }, isOwn ? "You" : annotator, score);
  }));
  const page = `./#/${encodeURIComponent(project)}/annotator?id=${encodeURIComponent(me.annotator)}`;
  Object.assign(byId("dashboard"), { href: page, hidden: false });
}

async function followPoints(player) {
  for (; ; await pause(1)) {
    if (!document.hidden) await showPoints(player).catch((error) => error.stopped || Promise.reject(error));
  }
}

try {
  const player = await Player.join({ project });
  await Promise.all([play(player), followPoints(player)]);
} catch (error) {
  byId("choices").replaceChildren();
  say(error.stopped ? explain(error.stopped) : `The game has stopped: ${error.message}. Reload to try again.`);
}
