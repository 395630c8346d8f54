import { useState } from "react";
import { useDebounced } from "./hooks";

// One request covers the rows in view and a margin on both sides, and the next is made before the margin runs out.
const STEP = 100;
const MARGIN = 30;

/** Which rows of a long table to load, given the first in view. */
export function useLoadedRange() {
  const [wanted, setWanted] = useState(0);
  return {
    // Dragging the scrollbar passes many places that nobody wants loaded.
    offset: useDebounced(wanted, 40),
    limit: 2 * STEP,
    scrolledTo: (index: number) => setWanted(Math.max(Math.floor((index - MARGIN) / STEP), 0) * STEP),
  };
}
