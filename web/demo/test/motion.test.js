import { options } from "preact";
import { expect, test, vi } from "vitest";
import { paceRedraws } from "../src/motion";

test("a slow redraw leaves the browser time to take in updates before the next", () => {
  vi.useFakeTimers();
  paceRedraws();
  options.debounceRendering(() => vi.advanceTimersByTime(100));
  vi.runAllTimers();

  const next = vi.fn();
  options.debounceRendering(next);
  vi.advanceTimersByTime(190);
  expect(next).not.toHaveBeenCalled();
  vi.advanceTimersByTime(20);
  expect(next).toHaveBeenCalledOnce();
});
