// State that outlives a reload, shared by every component that names the same key.
import { useSyncExternalStore } from "react";

type Scope = "browser" | "tab";

const values = new Map<string, unknown>();
const listeners = new Set<() => void>();
const storageOf = (scope: Scope) => (scope === "tab" ? sessionStorage : localStorage);

export function readStored<T>(key: string, fallback: T, scope: Scope = "browser"): T {
  if (!values.has(key)) {
    try {
      values.set(key, JSON.parse(storageOf(scope).getItem(`evalog.${key}`) ?? "null"));
    } catch {
      values.set(key, null);
    }
  }
  return (values.get(key) as T | null) ?? fallback;
}

export function writeStored(key: string, value: unknown, scope: Scope = "browser") {
  values.set(key, value);
  listeners.forEach((listener) => listener());
  try {
    // Removed first, so that a value too large to store leaves no older one behind.
    storageOf(scope).removeItem(`evalog.${key}`);
    if (value !== undefined) storageOf(scope).setItem(`evalog.${key}`, JSON.stringify(value));
  } catch {
    // Storage is full or switched off; the value still lasts as long as the page.
  }
}

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

/** `fallback` must be the same object at each render. */
export function useStored<T>(key: string, fallback: T, scope: Scope = "browser") {
  const value = useSyncExternalStore(subscribe, () => readStored(key, fallback, scope));
  return [value, (next: T) => writeStored(key, next, scope)] as const;
}
