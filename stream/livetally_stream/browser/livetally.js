// A player's client of livetally. It needs no build step; livetally.d.ts has its types.

const ATTEMPTS = 6;
const SERVED_FROM = new URL(".", import.meta.url).href;

export class LivetallyError extends Error {
  constructor(message, status, stopped) {
    super(message);
    this.name = "LivetallyError";
    this.status = status;
    this.stopped = stopped;
  }
}

export class Player {
  #base;
  #token;

  constructor({ url = SERVED_FROM, project, token }) {
    this.#base = baseOf(url, project);
    this.#token = token;
  }

  static async join({ url = SERVED_FROM, project, storage = globalThis.localStorage }) {
    const base = baseOf(url, project);
    const key = `livetally:${base}`;
    const kept = storage?.getItem(key);
    if (kept) {
      const player = new Player({ url, project, token: kept });
      try {
        await player.me();
        return player;
      } catch (error) {
        if (error.status !== 401) throw error;
      }
    }
    const { token } = await call(`${base}/players`, { method: "POST" });
    storage?.setItem(key, token);
    return new Player({ url, project, token });
  }

  async next(limit = 1) {
    const { items, stage } = await this.#get("play/next", { limit });
    return stage ? items.map((task, at) => ({ ...task, stage: { ...stage, done: stage.done + at } })) : items;
  }

  answer(task, value) {
    return this.#answer(task, { value });
  }

  skip(task) {
    return this.#answer(task, { skip: true });
  }

  me({ since } = {}) {
    return this.#get("play/me", { since });
  }

  async leaderboard({ limit, since } = {}) {
    return (await this.#get("leaderboard", { limit, since })).players;
  }

  async #answer(task, answer) {
    const { item, left, right, context } = task;
    try {
      const { lessons } = await this.#call("play/answers", { method: "POST", body: JSON.stringify({ item, left, right, context, ...answer }) });
      if (lessons) task.lesson = lessons[0];
      return true;
    } catch (error) {
      if (error.status === 409) return false;
      throw error;
    }
  }

  #get(path, query) {
    const given = Object.entries(query).filter(([, value]) => value != null);
    const texts = given.map(([name, value]) => [name, value instanceof Date ? value.toISOString() : value]);
    return this.#call(`${path}?${new URLSearchParams(texts)}`);
  }

  #call(path, options) {
    return call(`${this.#base}/${path}`, { ...options, headers: { Authorization: `Bearer ${this.#token}` } });
  }
}

const baseOf = (url, project) => `${String(url).replace(/\/$/, "")}/v1/projects/${encodeURIComponent(project)}`;

// Every request is safe to repeat, so an outage or a rate limit is waited out for a while.
async function call(url, options) {
  for (let attempt = 1; ; attempt++) {
    const response = await fetch(url, options).catch(() => null);
    const body = await response?.json().catch(() => null);
    if (response?.ok && body) return body;
    const status = response?.status ?? 0;
    const isRefusal = status >= 400 && status < 500 && status !== 429;
    if (isRefusal || attempt === ATTEMPTS) {
      throw new LivetallyError(body?.detail ?? body?.rejected?.[0].reason ?? "livetally cannot be reached", status, body?.stopped);
    }
    const seconds = Number(response?.headers.get("Retry-After")) || 2 ** attempt / 8;
    await new Promise((resolve) => setTimeout(resolve, 1000 * seconds * (1 + Math.random() / 4)));
  }
}
