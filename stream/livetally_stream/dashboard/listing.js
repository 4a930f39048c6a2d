// The controls of a list that the service filters, sorts and pages. They live in the address.

import { address, remember } from "./address.js";
import { get } from "./api.js";
import { el } from "./dom.js";
import { refresh, region } from "./live.js";
import { button } from "./parts.js";

const PAGE_SIZE = 25;
const TYPING_MS = 200;

export class Listing {
  // The cursors of the pages before. An address that was copied comes without them.
  #earlier = history.state?.earlier ?? [];

  constructor(project, page, query) {
    this.query = query;
    this.address = () => address(project, page, this.query);
  }

  // Fetches the present page. After a replay its cursor is refused, and the list starts again.
  async read(parts, query) {
    try {
      return { list: this.address(), ...(await get(parts, { ...query, cursor: this.query.cursor, limit: PAGE_SIZE })) };
    } catch (error) {
      if (error.status !== 409 || !this.query.cursor) throw error;
      this.choose({});
      return this.read(parts, query);
    }
  }

  choose(changes) {
    this.#turnTo({ ...changes, cursor: "", page: "" }, []);
    this.onchoice?.();
  }

  // A row of buttons, of which one is pressed.
  filter(name, choices, alongside = {}) {
    return this.#buttons(name, choices, (value) => this.choose({ [name]: value, ...alongside }));
  }

  // Those buttons, as a part of the page that keeps itself current.
  filters(name, choices, attributes = { class: "row" }) {
    return region(() => this.address(), () => this.filter(name, choices), { node: el("div", attributes, " ") });
  }

  // Buttons like a filter's, for a choice that leaves the list on its page.
  switches(name, choices) {
    return this.#buttons(name, choices, (value) => this.#turnTo({ [name]: value }, this.#earlier));
  }

  get rowsBefore() {
    return PAGE_SIZE * ((Number(this.query.page) || 1) - 1);
  }

  search(placeholder, alongside = {}) {
    let timer;
    const oninput = () => {
      clearTimeout(timer);
      timer = setTimeout(() => {
        if (!input.isConnected) return;
        this.choose({ search: input.value.trim(), ...alongside });
        refresh();
      }, TYPING_MS);
    };
    const input = el("input", {
      type: "search", placeholder, value: this.query.search, oninput,
      "aria-label": placeholder, "aria-keyshortcuts": "/",
    });
    this.onchoice = () => {
      if (!this.query.search && document.activeElement !== input) input.value = "";
    };
    return input;
  }

  pager(next) {
    const [page, { cursor = "" }, earlier] = [Number(this.query.page) || 1, this.query, this.#earlier];
    if (!cursor && !next) return null;
    // Where each leads is fixed, since it can be pressed again before the new page has come.
    const back = () => (earlier.length > 0 && page > 2
      ? this.#turnTo({ cursor: earlier.at(-1), page: page - 1 }, earlier.slice(0, -1))
      : this.choose({}));
    const forward = () => this.#turnTo({ cursor: next, page: page + 1 }, [...earlier, cursor]);
    return el("div", { class: "row end pager" },
      el("span", { class: "muted" }, `Page ${page}`),
      button(earlier.length || page < 3 ? "Previous" : "First", back, { "aria-disabled": !cursor && "true", repeats: true }),
      button("Next", forward, { "aria-disabled": !next && "true", repeats: true }));
  }

  #buttons(name, choices, onpress) {
    return Object.entries(choices).map(([value, label]) =>
      button(label, () => onpress(value), { "aria-pressed": String((this.query[name] ?? "") === value), "data-key": `${name}=${value}` }));
  }

  #turnTo(changes, earlier) {
    Object.assign(this.query, changes);
    this.#earlier = earlier;
    remember(this.address(), { earlier });
  }
}
