// The items that a reviewer goes through. Each keeps its place once it has been offered, so that
// Back and Undo can return to it.

import { loadItem } from "../pages/answers.js";

const MOST_STALE = 5; // items in a row that need no one any more, after which listing again is quicker

export class Queue {
  // The items that still needed a reviewer when the queue ran out, although they had been offered.
  skipped = [];
  #places = [];
  #offered = new Set();
  #coming = [];

  // `task` is an `UnsureReview` or an `AuditReview`, and says which items need a reviewer.
  // The queue starts with the item `first`, if it is given.
  constructor(project, task, first) {
    Object.assign(this, { project, task });
    if (first) this.#offer(first);
  }

  get length() {
    return this.#places.length;
  }

  // Loads the item at a place, or the nearest in the direction of `step` if that one is deleted.
  // Gives its place too. Past the end there is no `item`.
  async at(place, step = 1) {
    if (place >= this.length) return this.#next();
    const item = await this.#load(this.#places[place]);
    if (item) return { place, item };
    return place + step < 0 ? this.at(place + 1) : this.at(place + step, step);
  }

  forgetComing() {
    this.#coming = [];
  }

  offerSkippedAgain() {
    for (const id of this.skipped) this.#offered.delete(id);
    this.#coming = [...this.skipped];
  }

  // An item takes its place before it is loaded, so that one which cannot be loaded can be skipped.
  async #next() {
    for (let tried = 1; this.#coming.length || await this.#refill(); tried++) {
      const id = this.#coming.shift();
      this.#offer(id);
      const item = await this.#load(id);
      if (item && this.task.stillNeeds(item.state)) return { place: this.length - 1, item };
      this.#offered.delete(this.#places.pop()); // it was dealt with since it was listed
      if (tried % MOST_STALE === 0) this.forgetComing();
    }
    return { place: this.length };
  }

  // Lists from the start each time. Gold and new answers move items about, so a list that went on
  // from where it had stopped would miss some.
  async #refill() {
    const skipped = new Set();
    for await (const ids of this.task.pages(this.#offered.size)) {
      this.#coming = ids.filter((id) => !this.#offered.has(id));
      if (this.#coming.length) return true;
      for (const id of ids) skipped.add(id);
    }
    this.skipped = [...skipped];
    return false;
  }

  #offer(id) {
    this.#places.push(id);
    this.#offered.add(id);
  }

  #load(id) {
    return loadItem(this.project, id).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
  }
}
