// A player's client of livetally. It needs no build step; livetally.d.ts has its types.
// It is one file, so that a game can copy it.

const SERVED_FROM = new URL(".", import.meta.url).href;

const WORDS = {
  reconnecting: "Reconnecting…",
  unsent: "Reconnecting… Your answer will be sent when the connection is back.",
  crowded: "Many players have just joined from your network. Please wait for up to a minute.",
  busy: "The game is busy. Please wait a moment.",
  answered: "You had already answered that one, perhaps in another tab. Your first answer stands.",
  not_held: "That answer was not counted: you were away for too long, or the question was withdrawn.",
  double_tap: "That was a double tap, so only the first tap counted.",
  401: "Your session has ended.",
  403: "This game is not open.",
  422: "That answer cannot be taken.",
  other: "The game cannot be reached just now.",
};

export class LivetallyError extends Error {
  constructor(message, status, stopped) {
    super(message);
    this.name = "LivetallyError";
    this.status = status;
    this.stopped = stopped;
    this.forPlayer = stopped ? explainStop(stopped) : (WORDS[status] ?? WORDS.other);
  }
}

function explainStop({ action, reason, until }) {
  const end = until ? ` until ${new Date(until).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" })}` : "";
  return `You are ${action === "ban" ? "banned" : "paused"}${end}${reason ? `: ${reason.replace(/\.$/, "")}` : ""}.`;
}

export class Player {
  #connection;
  #notices;
  #guardTaps;

  constructor({ url = SERVED_FROM, project, token, onNotice = showBanner, guardTaps = true, retrySeconds = Infinity }) {
    const base = `${String(url).replace(/\/$/, "")}/v1/projects/${encodeURIComponent(project)}`;
    this.#notices = new Notices(onNotice);
    this.#connection = new Connection(base, token, this.#notices, retrySeconds);
    this.#guardTaps = guardTaps;
  }

  static async join({ storage = lastingStorage, ...options }) {
    const player = new Player(options);
    const connection = player.#connection;
    const key = `livetally:${connection.base}`;
    connection.token = storage?.getItem(key);
    if (connection.token && (await player.#isKnown())) return player;
    connection.token = null;
    connection.token = (await connection.post("players")).token;
    storage?.setItem(key, connection.token);
    return player;
  }

  async next(limit = 1) {
    await this.#gesture()?.ended;
    const { items, stage } = await this.#connection.get("play/next", { limit });
    return stage ? items.map((task, at) => ({ ...task, stage: { ...stage, done: stage.done + at } })) : items;
  }

  answer(task, value) {
    return this.#answer(task, { value });
  }

  skip(task) {
    return this.#answer(task, { skip: true });
  }

  me({ since } = {}) {
    return this.#connection.get("play/me", { since });
  }

  async leaderboard({ limit, since } = {}) {
    return (await this.#connection.get("leaderboard", { limit, since })).players;
  }

  // A banned visitor is still known, and plays on as themselves once the ban is lifted.
  async #isKnown() {
    try {
      await this.me();
    } catch (error) {
      if (error.status === 401) return false;
      if (!error.stopped) throw error;
    }
    return true;
  }

  #gesture() {
    return this.#guardTaps ? Gesture.current : null;
  }

  async #answer(task, answer) {
    const gesture = this.#gesture();
    const code = gesture && !gesture.mayAnswer() ? "double_tap" : await this.#send(task, answer);
    if (code) task.refusal = { code, message: WORDS[code] };
    else delete task.refusal;
    await gesture?.ended;
    return !code;
  }

  // Resolves to the code of the service's refusal, or to null if it took the answer.
  async #send(task, answer) {
    const { item, left, right, context } = task;
    const { rejected: [refusal], lessons } = await this.#connection.post("play/answers", { item, left, right, context, ...answer });
    const code = refusal ? (refusal.code ?? "not_held") : null;
    if (lessons) task.lesson = lessons[0];
    this.#notices.setRefusal(code && { type: "refused", message: WORDS[code] });
    return code;
  }
}

// Requests

const ATTEMPTS = 6; // for a failure that waiting is unlikely to mend
const SILENCE_SECONDS = 4; // after which a request that has no response yet is reported
const FIRST_TIMEOUT_SECONDS = 10;
const TIMEOUT_SECONDS = 30; // the service itself may take 25 s over an answer
const LONGEST_PAUSE_SECONDS = 4;
const OUTAGES = [0, 429, 502, 503, 504];

const after = (seconds, action) => setTimeout(action, 1000 * seconds);

// Sends a player's requests. Each is safe to repeat, so an outage or a rate limit is waited out.
class Connection {
  #notices;
  #retrySeconds;
  #hasConnected = false; // until then, a failure may well be a wrong address
  #polls = new Map();

  constructor(base, token, notices, retrySeconds) {
    this.base = base;
    this.token = token;
    this.#notices = notices;
    this.#retrySeconds = retrySeconds;
  }

  get(route, query) {
    const given = Object.entries(query).filter(([, value]) => value != null);
    const texts = given.map(([name, value]) => [name, value instanceof Date ? value.toISOString() : value]);
    const path = `${route}?${new URLSearchParams(texts)}`;
    // A game that polls on a timer would pile up requests in an outage, so they share one.
    if (this.#notices.isWaiting && this.#polls.has(path)) return this.#polls.get(path);
    const reply = this.#call(path, {}).finally(() => this.#polls.delete(path));
    this.#polls.set(path, reply);
    return reply;
  }

  post(route, body) {
    return this.#call(route, { method: "POST", body: JSON.stringify(body) });
  }

  async #call(path, request) {
    const deadline = Date.now() + 1000 * this.#retrySeconds;
    const report = (status) => this.#notices.startWait(request, noticeOfWait(path, status));
    const silence = after(SILENCE_SECONDS, () => report(0));
    try {
      for (let attempt = 1; ; attempt++) {
        const { status, body, retryAfter } = await this.#attempt(path, request, attempt === 1 ? FIRST_TIMEOUT_SECONDS : TIMEOUT_SECONDS);
        clearTimeout(silence);
        this.#hasConnected ||= status > 0 && status < 500;
        if (body && (status < 300 || (status === 409 && body.rejected))) return body;
        const isOutage = OUTAGES.includes(status);
        const isRefusal = !isOutage && status >= 400 && status < 500;
        const isHopeless = attempt >= ATTEMPTS && !(isOutage && this.#hasConnected);
        if (isRefusal || isHopeless || Date.now() >= deadline) {
          throw new LivetallyError(body?.detail ?? body?.rejected?.[0].reason ?? "livetally cannot be reached", status, body?.stopped);
        }
        report(status);
        await pauseUnlessOnline((retryAfter || Math.min(2 ** attempt / 8, LONGEST_PAUSE_SECONDS)) + Math.random() / 2);
      }
    } finally {
      this.#notices.endWait(request);
    }
  }

  // The status is 0 if no whole response came in time, or if a success was not livetally's.
  async #attempt(path, request, seconds) {
    const stop = new AbortController();
    const timer = after(seconds, () => stop.abort());
    const headers = this.token ? { Authorization: `Bearer ${this.token}` } : {};
    const response = await fetch(`${this.base}/${path}`, { ...request, headers, signal: stop.signal }).catch(() => null);
    const body = await response?.json().catch(() => null);
    clearTimeout(timer);
    if (!response || (response.ok && !body)) return { status: 0 };
    return { status: response.status, body, retryAfter: Number(response.headers.get("Retry-After")) };
  }
}

// Resolves after so many seconds, or as soon as the browser has a network again.
function pauseUnlessOnline(seconds) {
  return new Promise((resolve) => {
    const end = () => {
      globalThis.removeEventListener?.("online", end);
      resolve();
    };
    globalThis.addEventListener?.("online", end);
    after(seconds, end);
  });
}

// Notices

const REFUSAL_SECONDS = 10;

function noticeOfWait(path, status) {
  if (status === 429) return { type: "busy", message: path === "players" ? WORDS.crowded : WORDS.busy };
  return { type: "reconnecting", message: path === "play/answers" ? WORDS.unsent : WORDS.reconnecting };
}

// Tells the game whenever there is a change in the one thing that its player most needs to know.
class Notices {
  #onNotice;
  #waits = new Map(); // a notice for each request that is held up
  #refusal = null;
  #refusalTimer;
  #shown = null;

  constructor(onNotice) {
    this.#onNotice = onNotice;
  }

  get isWaiting() {
    return this.#waits.size > 0;
  }

  startWait(request, notice) {
    this.#waits.set(request, notice);
    this.#tell();
  }

  endWait(request) {
    this.#waits.delete(request);
    this.#tell();
  }

  setRefusal(notice) {
    clearTimeout(this.#refusalTimer);
    if (notice) this.#refusalTimer = after(REFUSAL_SECONDS, () => this.setRefusal(null));
    this.#refusal = notice;
    this.#tell();
  }

  #tell() {
    const waits = [...this.#waits.values()];
    const notice = waits.find(({ message }) => message === WORDS.unsent) ?? waits[0] ?? this.#refusal;
    if (notice?.message === this.#shown?.message) return;
    this.#shown = notice;
    // The game's handler runs apart, so that an error in it cannot end a request.
    queueMicrotask(() => this.#onNotice?.(notice));
  }
}

// Shows a notice at the top of the page, for a game that has no place of its own for notices.
function showBanner(notice) {
  if (!globalThis.document?.body) return;
  document.getElementById("livetally-notice")?.remove();
  if (!notice) return;
  const banner = Object.assign(document.createElement("div"), { id: "livetally-notice", textContent: notice.message });
  banner.setAttribute("role", "alert");
  banner.style.cssText = `position: fixed; z-index: 2147483647; inset: 8px 8px auto;
    padding: 16px; border-radius: 8px; background: #fde68a; color: #1c1917; box-shadow: 0 2px 8px #0006;
    font: 15px/1.4 system-ui, sans-serif; text-align: center; pointer-events: none`;
  document.body.append(banner);
}

// Double taps and held keys

const DOUBLE_TAP_SECONDS = 0.4; // from a release to the next press
const KEY_REPEAT_SECONDS = 1; // the longest that a held key takes to repeat
const DOUBLE_TAP_PIXELS = 40;

// A press, with the presses that follow it at once on the same key or spot: a double tap, or a held key.
// `answer` and `next` resolve only once the gesture has ended, so its later presses never meet a new task.
// Answers that come from code, with no press, meet no gesture and do not wait.
class Gesture {
  static current = null;

  #first;
  #presses = 0;
  #answeringPress;
  #timer;
  #resolve;
  ended = new Promise((resolve) => (this.#resolve = resolve));

  constructor(event) {
    this.#first = event;
  }

  static onPress(event) {
    if (Gesture.current && !Gesture.current.#includes(event)) Gesture.current.#end();
    Gesture.current ??= new Gesture(event);
    Gesture.current.#presses++;
    Gesture.current.#endAfter(KEY_REPEAT_SECONDS);
  }

  static onRelease(event) {
    if (Gesture.current && Gesture.current.#first.code === event.code) Gesture.current.#endAfter(DOUBLE_TAP_SECONDS);
  }

  // Only one press of a gesture may answer. This guards a game that moves on without waiting for `answer`.
  mayAnswer() {
    this.#answeringPress ??= this.#presses;
    return this.#answeringPress === this.#presses;
  }

  #includes({ type, code, clientX, clientY }) {
    const first = this.#first;
    if (type !== first.type) return false;
    return type === "keydown" ? code === first.code : Math.hypot(clientX - first.clientX, clientY - first.clientY) <= DOUBLE_TAP_PIXELS;
  }

  #endAfter(seconds) {
    clearTimeout(this.#timer);
    this.#timer = after(seconds, () => this.#end());
  }

  #end() {
    clearTimeout(this.#timer);
    Gesture.current = null;
    this.#resolve();
  }
}

for (const type of ["pointerdown", "keydown"]) globalThis.addEventListener?.(type, Gesture.onPress, true);
for (const type of ["pointerup", "pointercancel", "keyup"]) globalThis.addEventListener?.(type, Gesture.onRelease, true);

// Visitors' tokens

const keptInPage = new Map();

// This is localStorage where the page may use it. A sandboxed frame may not, and storage can be full,
// so a token is otherwise kept until the page closes.
const lastingStorage = {
  getItem(key) {
    try {
      return keptInPage.get(key) ?? localStorage.getItem(key);
    } catch {
      return null;
    }
  },
  setItem(key, token) {
    try {
      localStorage.setItem(key, token);
    } catch {
      keptInPage.set(key, token);
    }
  },
};
