// Runs a reviewer's actions one at a time, in the order in which they were asked for.

export class Turns {
  #last = Promise.resolve();
  #round = 0;

  // Gives the action's result, or nothing if the action is dropped before its turn.
  take(action) {
    const round = this.#round;
    const result = this.#last.then(() => (round === this.#round ? action() : undefined));
    this.#last = result.catch(() => this.dropWaiting());
    return result;
  }

  // The actions that wait were asked for in the belief that the present one would succeed. An undo
  // that followed a failed save, for example, would withdraw the gold of the item before.
  dropWaiting() {
    this.#round++;
  }
}
