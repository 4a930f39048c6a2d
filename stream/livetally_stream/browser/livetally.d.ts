/** What a task has while the player is in the project's entry test. */
export interface Tested {
  /** A test ends before its `most` answers if the result is clear. */
  stage?: { name: "training" | "test"; done: number; most: number };
  /** Set by `answer` or `skip` in training: the right value, and the answer's score from 0 to 1. */
  lesson?: { value: unknown; score: number };
}

/** What a task has once `answer` or `skip` has resolved to false. */
export interface Refusable {
  /**
   * `answered`: the player has given it another answer. `not_held`: they were away for over an hour, or
   * it was deleted. `double_tap`: it came from a second tap or a held key, and was not sent.
   */
  refusal?: { code: "answered" | "not_held" | "double_tap"; message: string };
}

/** Something that the player should know now. The message is in English, in words for a player. */
export interface Notice {
  /** A request is waiting for the network, or for a rate limit; or an answer was not counted. */
  type: "reconnecting" | "busy" | "refused";
  message: string;
}

/** Why a player is not served. */
export interface Stopped {
  action: "pause" | "ban";
  /** Null if an admin did it. */
  rule: "test" | "cap" | "flag" | "gold" | "speed" | null;
  reason: string | null;
  /** A time in ISO 8601, or null if it is for good. */
  until: string | null;
}

/** An item to answer. */
export interface Task<Metadata = Record<string, unknown>> extends Tested, Refusable {
  item: string;
  metadata: Metadata;
}

/** Two competitors to compare, in a pairwise project. The answer is the id that won, or "tie". */
export interface Pair<Metadata = Record<string, unknown>> extends Tested, Refusable {
  left: string;
  right: string;
  metadata: { left: Metadata; right: Metadata };
}

export interface Points {
  /** In a leaderboard, another player's is a pseudonym unless the project shows ids. */
  annotator: string;
  points: number;
}

export interface Standing extends Points {
  /** From 1. Players with equal points share one. */
  rank: number;
  /** The points and the paid answers of each day in UTC, the latest first. */
  history: { date: string; points: number; answers: number }[];
}

export interface Where {
  /** The service's address. By default, the one that this module came from. */
  url?: string | URL;
  project: string;
}

export interface Protections {
  /** Gets each notice, and null when it is over. By default a banner shows them; null shows none. */
  onNotice?: ((notice: Notice | null) => void) | null;
  /**
   * Whether a double tap or a held key answers only once: true by default. After a press, `answer`, `skip`
   * and `next` then resolve no sooner than 0.4 s after its release. Turn it off if keys are held to steer.
   */
  guardTaps?: boolean;
  /**
   * For how long a request is retried in an outage: by default, for ever. Before the service has answered
   * for the first time, a request is retried only five times.
   */
  retrySeconds?: number;
}

/** A refusal, or an outage that outlasted the retries. */
export class LivetallyError extends Error {
  /** 401 if the token has expired, 403 if the player is stopped, 422 for a bad value, and 0 with no answer. */
  status: number;
  /** From `next` during a pause, and from every call but `join` during a ban. */
  stopped?: Stopped;
  /** What went wrong, in words for a player. */
  forPlayer: string;
}

export class Player<T extends Task<unknown> | Pair<unknown> = Task> {
  /** Play with a token from the game's server. */
  constructor(options: Where & Protections & { token: string });
  /** Play as an anonymous visitor, whose token is kept in `storage`: by default localStorage, or else the page. */
  static join<T extends Task<unknown> | Pair<unknown> = Task>(
    options: Where & Protections & { storage?: Pick<Storage, "getItem" | "setItem"> | null },
  ): Promise<Player<T>>;
  /** Up to so many tasks, or none if there are no more. One comes again until it is answered. */
  next(limit?: number): Promise<T[]>;
  /** Resolves once it is counted; or to false, with the cause in `task.refusal`. A repeat is harmless. */
  answer(task: T, value: unknown): Promise<boolean>;
  /** Never see this task again. It is no answer. */
  skip(task: T): Promise<boolean>;
  me(options?: { since?: string | Date }): Promise<Standing>;
  leaderboard(options?: { limit?: number; since?: string | Date }): Promise<Points[]>;
}
