/** What a task has while the player is in the project's entry test. */
export interface Tested {
  /** A test ends before its `most` answers if the result is clear. */
  stage?: { name: "training" | "test"; done: number; most: number };
  /** Set by `answer` or `skip` in training: the right value, and the answer's score from 0 to 1. */
  lesson?: { value: unknown; score: number };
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
export interface Task<Metadata = Record<string, unknown>> extends Tested {
  item: string;
  metadata: Metadata;
}

/** Two competitors to compare, in a pairwise project. The answer is the id that won, or "tie". */
export interface Pair<Metadata = Record<string, unknown>> extends Tested {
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

/** A refusal, or an outage that outlasted the retries. */
export class LivetallyError extends Error {
  /** 401 if the token has expired, 403 if the player is stopped, 422 for a bad value, and 0 with no answer. */
  status: number;
  /** From `next` during a pause, and from every call during a ban. */
  stopped?: Stopped;
}

export class Player<T extends Task<unknown> | Pair<unknown> = Task> {
  /** Play with a token from the game's server. */
  constructor(options: Where & { token: string });
  /** Play as an anonymous visitor, whose token is kept in `storage`: by default, localStorage. */
  static join<T extends Task<unknown> | Pair<unknown> = Task>(
    options: Where & { storage?: Pick<Storage, "getItem" | "setItem"> | null },
  ): Promise<Player<T>>;
  /** Up to so many tasks, or none if there are no more. One comes again until it is answered. */
  next(limit?: number): Promise<T[]>;
  /** Resolves once it is counted; to false if the task was already answered, or is gone. */
  answer(task: T, value: unknown): Promise<boolean>;
  /** Never see this task again. It is no answer. */
  skip(task: T): Promise<boolean>;
  me(options?: { since?: string | Date }): Promise<Standing>;
  leaderboard(options?: { limit?: number; since?: string | Date }): Promise<Points[]>;
}
