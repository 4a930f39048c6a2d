// One visit to a review queue: the item in hand, and what the reviewer can do with it.
// The item stays as it was loaded, so that what is seen is what is set.

import { address, remember } from "../address.js";
import { Outage } from "../api.js";
import { el } from "../dom.js";
import { askForGold } from "../forms/gold.js";
import { UNCOUNTED, goldOf, keptMessage, setGold, undoGold } from "../gold_changes.js";
import { pageSignal } from "../live.js";
import { patch } from "../patch.js";
import { Queue } from "./queue.js";
import { screen } from "./screen.js";
import { Turns } from "./turns.js";

const RETRY_MS = 2000;

export class Session {
  node = el("div", { class: "stack review", "data-whole": "true" });
  // What is on the screen: {place, serial, item, choices, chosen}. It has no item at the end of
  // the queue, or while an `error` keeps the item from being loaded.
  view = null;
  saving = null; // the id of the item whose gold is on its way
  #changes = []; // what can be undone, the latest last
  #serial = 0;
  #retry;
  #turns = new Turns();
  #signal = pageSignal();

  constructor(project, task, first) {
    Object.assign(this, { project, task, queue: new Queue(project, task, first) });
  }

  get canUndo() {
    return this.#changes.length > 0;
  }

  // Shows the first item. Called again, it looks for more if the queue has run out.
  look() {
    return this.view?.item ? null : this.#turns.take(() => this.view?.item || this.#open(this.view?.place ?? 0));
  }

  // Call it when the task has other items than it last listed.
  listAgain() {
    this.queue.forgetComing();
    this.#draw();
    return this.look();
  }

  choose(at) {
    return this.#onView((view) => {
      if (view.choices[at]) view.chosen = at;
      this.#draw();
    });
  }

  // Sets the choice at this place as gold, or else the one that is chosen.
  accept(at) {
    return this.#onView((view) => {
      view.chosen = at ?? view.chosen;
      const choice = view.choices[view.chosen];
      return choice ? this.#save(view, choice.value) : view.item && "Give an answer first.";
    });
  }

  edit() {
    return this.#onView((view) => {
      if (!view.item) return;
      const save = (value) => this.#turns.take(() => this.#save(view, value));
      askForGold(view.item.settings, view.item.state, view.choices[view.chosen]?.value, { save, isAudit: this.task.isAudit });
    });
  }

  skip() {
    return this.#onView((view) => this.#open(view.place + 1));
  }

  back() {
    return this.#onView((view) => view.place > 0 && this.#open(view.place - 1, -1));
  }

  offerSkippedAgain() {
    return this.#onView((view) => {
      this.queue.offerSkippedAgain();
      return this.#open(view.place);
    });
  }

  undo() {
    return this.#turns.take(() => this.canUndo && this.#undo(this.#changes.at(-1)));
  }

  // An action belongs to the item that was on the screen when it was asked for. If another has
  // come by its turn, it is dropped, since the reviewer has not seen that one.
  #onView(action) {
    const { item } = this.view;
    return this.#turns.take(() => (item === this.view.item ? action(this.view) : "That came before this item was shown, so it was ignored."));
  }

  #save(view, value) {
    const { settings, state } = view.item;
    return this.#whileSaving(state.item, async () => {
      const change = await setGold(settings, state.item, { value, audit: this.task.isAudit }, goldOf(settings, state));
      if (change) this.#changes.push({ view, change });
      const message = this.#outcome(state.item, change, this.task.saved(state.item));
      await this.#open(view.place + 1);
      return message;
    });
  }

  #undo({ view, change }) {
    const { settings, state } = view.item;
    return this.#whileSaving(state.item, async () => {
      // An undo that the service refuses is given up, so that it cannot block the earlier ones.
      const undone = await undoGold(settings, change, this.task).finally(() => this.#changes.pop());
      const message = this.#outcome(state.item, undone, `Undone on ${state.item}${change.before ? ", which has its earlier gold again" : ""}.`);
      // An item that has gold is loaded again, since that gold may be newer than the view.
      if (undone && !undone.after) this.#show(view);
      else await this.#open(view.place);
      return message;
    });
  }

  // Takes note of a change, or that the reviewer declined it. Gives what to tell them.
  #outcome(item, change, success) {
    if (!change) {
      this.#turns.dropWaiting();
      return keptMessage(item);
    }
    this.task.noteGold?.(item, change.after);
    return change.isCounted ? success : UNCOUNTED;
  }

  #whileSaving(item, work) {
    this.saving = item;
    this.#draw();
    return work().finally(() => {
      this.saving = null;
      this.#draw();
    });
  }

  // It never fails, so that a change which was stored is never reported as one that was not.
  async #open(wanted, step = 1) {
    const place = Math.min(wanted, this.queue.length);
    const found = await this.queue.at(place, step).catch((error) => ({ place, error }));
    const choices = found.item ? this.task.choicesOf(found.item) : [];
    this.#show({ ...found, choices, serial: ++this.#serial });
    clearTimeout(this.#retry);
    if (found.error instanceof Outage) this.#retry = setTimeout(() => this.#signal.aborted || this.look(), RETRY_MS);
  }

  #show(view) {
    this.view = Object.assign(view, { chosen: this.task.isAudit ? null : 0 });
    if (this.#signal.aborted) return;
    remember(address(this.project, "review", this.task.queryFor(view.item?.state.item)));
    this.#draw();
  }

  #draw() {
    patch(this.node, screen(this));
    dispatchEvent(new Event("redrawn"));
  }
}
