/**
 * Turns any number of requests for `work` into one: at once after a quiet spell, and otherwise
 * once `pause` has passed.
 * @param {number} pause Milliseconds.
 * @param {() => void} work
 */
export function batched(pause, work) {
  let waiting = false;
  let last = -pause;
  return () => {
    if (waiting) return;
    waiting = true;
    setTimeout(
      () => {
        waiting = false;
        work();
        last = performance.now();
      },
      last + pause - performance.now(),
    );
  };
}
