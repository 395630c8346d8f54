import { useEffect, useEffectEvent, useState, useSyncExternalStore } from "react";
import { useNavigate, useSearchParams } from "react-router";

type Changes = Record<string, string | number | null>;

/** The view's state in the query string. Null or "" removes a parameter. */
export function useUrlState() {
  const [params] = useSearchParams();
  const navigate = useNavigate();
  const set = (changes: Changes, { replace = false } = {}) => {
    // Read afresh, so that two changes in a row both count.
    const next = new URLSearchParams(location.search);
    for (const [name, value] of Object.entries(changes)) {
      if (value === null || value === "") next.delete(name);
      else next.set(name, String(value));
    }
    if (next.toString() !== location.search.slice(1)) void navigate({ search: next.toString() }, { replace });
  };
  return [params, set] as const;
}

const narrowScreen = () => matchMedia("(width < 720px)");

function onResize(listener: () => void) {
  const screen = narrowScreen();
  screen.addEventListener("change", listener);
  return () => screen.removeEventListener("change", listener);
}

/** Whether the screen is a phone's, as in styles/narrow.css. */
export const useIsNarrow = () => useSyncExternalStore(onResize, () => narrowScreen().matches);

/** A value once it has stood still. Pass a primitive. */
export function useDebounced<T>(value: T, milliseconds: number): T {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), milliseconds);
    return () => clearTimeout(timer);
  }, [value, milliseconds]);
  return settled;
}

/** A key for the whole page, outside dialogs. "mod+s" is Ctrl or ⌘ with S; a bare key waits while one types. */
export function useShortcut(shortcut: string | undefined, action: () => void) {
  const onKey = useEffectEvent((event: KeyboardEvent) => {
    const held = event.ctrlKey || event.metaKey;
    if ((held ? `mod+${event.key}` : event.key) !== shortcut || document.querySelector(".dialog")) return;
    if (!held && (event.target as Element).closest("input:not([type=checkbox]), textarea, select, .cm-editor")) return;
    event.preventDefault();
    action();
  });
  useEffect(() => {
    const listener = (event: KeyboardEvent) => onKey(event);
    addEventListener("keydown", listener);
    return () => removeEventListener("keydown", listener);
  }, []);
}

/** The filter in the query string, and its text while it is being typed. */
export function useUrlFilter() {
  const [params, setParams] = useUrlState();
  const applied = params.get("filter") ?? "";
  const [value, onChange] = useState(applied);
  useEffect(() => onChange(applied), [applied]);
  const onApply = (next: string) => setParams({ filter: next.trim() }, { replace: true });
  return [applied, { value, onChange, onApply }] as const;
}
