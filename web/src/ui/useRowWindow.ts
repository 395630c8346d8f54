// Which rows of a very long table are in view, at a cost that does not depend on its length.
//
// Browsers cap an element's height, Firefox at about 17,000,000 px. So a taller table gets a shorter scrollbar:
// dragging it jumps in proportion, while the wheel and the keys still move pixel for pixel and skip no row.
import { useLayoutEffect, useRef, useState } from "react";

const TALLEST = 8_000_000;
// Within this distance of either end the scrollbar is true to scale, so that both ends are met exactly.
const END_ZONE = 100_000;
const OVERSCAN = 6;

/** Carries a position along one length over to another, stretching only what lies between the end zones. */
function rescale(position: number, from: number, to: number): number {
  if (from === to || position <= END_ZONE) return position;
  if (position >= from - END_ZONE) return to - (from - position);
  return END_ZONE + ((position - END_ZONE) * (to - 2 * END_ZONE)) / (from - 2 * END_ZONE);
}

export function useRowWindow(rows: number, rowHeight: number) {
  const scroller = useRef<HTMLDivElement>(null);
  const position = useRef({ scrollTop: 0, top: 0 });
  const [view, setView] = useState({ row: 0, fitting: 0, shift: 0 });
  const fullHeight = rows * rowHeight;
  const height = Math.min(fullHeight, TALLEST);

  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element) return;
    const publish = (top: number) => {
      position.current = { scrollTop: element.scrollTop, top };
      const next = {
        row: Math.floor(top / rowHeight),
        fitting: Math.ceil(element.clientHeight / rowHeight),
        shift: Math.round(top - element.scrollTop),
      };
      setView((old) => (old.row === next.row && old.fitting === next.fitting && old.shift === next.shift ? old : next));
    };
    const follow = () => {
      const { scrollTop, clientHeight } = element;
      const moved = scrollTop - position.current.scrollTop;
      const nearEnd = Math.min(scrollTop, height - scrollTop) < END_ZONE / 2;
      const inProportion = height === fullHeight || nearEnd || Math.abs(moved) > 4 * clientHeight;
      publish(inProportion ? rescale(scrollTop, height, fullHeight) : position.current.top + moved);
    };
    // Once scrolling stops, the scrollbar goes to where the rows in view belong, and the rows stay put.
    const settle = () => {
      const { top } = position.current;
      const wanted = rescale(top, fullHeight, height);
      if (Math.abs(wanted - element.scrollTop) < 2) return;
      element.scrollTop = wanted;
      publish(top);
    };
    const resizes = new ResizeObserver(follow);
    const listening = new AbortController();
    resizes.observe(element);
    element.addEventListener("scroll", follow, { signal: listening.signal });
    element.addEventListener("scrollend", settle, { signal: listening.signal });
    follow();
    return () => {
      resizes.disconnect();
      listening.abort();
    };
  }, [fullHeight, height, rowHeight]);

  const end = Math.min(view.row + view.fitting + OVERSCAN, rows);
  const first = Math.min(Math.max(view.row - OVERSCAN, 0), end);
  return { scroller, height, first, end, topOf: (index: number) => index * rowHeight - view.shift };
}
