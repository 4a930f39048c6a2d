// The items to review: the disputed, those whose features contest their answers, and then the open ones, each least sure first.

import { get } from "../api.js";

const AT_ONCE = 50;

export class Queue {
  #items = [];
  #sources = [{ state: "disputed" }, { contested: true }, { state: "open", answered: true }];

  // It starts with `first`, if that is given.
  constructor(project, first) {
    this.project = project;
    if (first) this.#items.push(first);
  }

  // Gives undefined past the end. An item keeps its place, however its confidence changes.
  async at(place) {
    while (place >= this.#items.length && this.#sources.length) {
      const { items, next } = await get([this.project, "items"], { ...this.#sources[0], limit: AT_ONCE });
      this.#items.push(...items.map(({ item }) => item).filter((item) => !this.#items.includes(item)));
      if (next) this.#sources[0].cursor = next;
      else this.#sources.shift();
    }
    return this.#items[place];
  }
}
