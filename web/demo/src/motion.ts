import { options } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

const longestMs = 420;
const shortestRestMs = 30;

/**
 * Makes Preact rest after each redraw for twice as long as it took, so that updates which arrive meanwhile share
 * the next one. A fast stream brings them quicker than a browser can lay them out, and it would fall ever further behind.
 */
export function paceRedraws(): void {
  let restedAt = 0;
  options.debounceRendering = (redraw) =>
    setTimeout(() => {
      const start = performance.now();
      redraw();
      const end = performance.now();
      restedAt = end + Math.max(shortestRestMs, 2 * (end - start));
    }, restedAt - performance.now());
}

/**
 * Returns a ref for a positioned list. When `rows` changes, its children glide from where they were
 * to where they are. The animations add up, so a row that is moved again mid-flight does not jump.
 */
export function useGlide(rows: unknown) {
  const list = useRef<HTMLOListElement>(null);
  const last = useRef({ tops: new Map<HTMLElement, number>(), time: 0 });

  useLayoutEffect(() => {
    const items = Array.from(list.current?.children ?? []) as HTMLElement[];
    const before = last.current;
    const after = { tops: new Map(items.map((item) => [item, item.offsetTop])), time: performance.now() };
    last.current = after;

    const kept = items.filter((item) => before.tops.has(item));
    if (kept.length < items.length / 2 || matchMedia("(prefers-reduced-motion: reduce)").matches) return;
    // In a fast stream, slow movements would pile up and leave the rows far from their places.
    const duration = Math.min(longestMs, 2 * (after.time - before.time));
    for (const [item, top] of after.tops) {
      const distance = (before.tops.get(item) ?? entryPoint(item, top)) - top;
      if (distance === 0) continue;
      const frames = { transform: [`translateY(${distance}px)`, "translateY(0)"] };
      item.animate(frames, { duration, easing: "cubic-bezier(0.2, 0.7, 0.2, 1)", composite: "add" });
    }
  }, [rows]);

  return list;
}

/** A new first row slides in from above the list. Any other new row just appears. */
function entryPoint(item: HTMLElement, top: number): number {
  return item.previousElementSibling ? top : top - item.offsetHeight;
}
