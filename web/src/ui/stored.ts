// State that outlives a reload, shared by every component that names the same key.
import { useSyncExternalStore } from "react";

type Scope = "browser" | "tab";

const values = new Map<string, unknown>();
const tabKeys = new Set<string>();
const unwritten = new Set<string>();
const listeners = new Set<() => void>();
const storageOf = (scope: Scope) => (scope === "tab" ? sessionStorage : localStorage);

function ifStorageWorks<T>(access: () => T): T | null {
  try {
    return access();
  } catch {
    return null;
  }
}

export function readStored<T>(key: string, fallback: T, scope: Scope = "browser"): T {
  if (scope === "tab") tabKeys.add(key);
  if (!values.has(key)) {
    const stored = ifStorageWorks<unknown>(() => JSON.parse(storageOf(scope).getItem(`evalog.${key}`) ?? "null"));
    values.set(key, stored);
  }
  return (values.get(key) as T | null) ?? fallback;
}

/** Like `readStored`, for a value that another tab may have changed. */
export function rereadStored<T>(key: string, fallback: T): T {
  if (!unwritten.has(key)) values.delete(key);
  return readStored(key, fallback);
}

export function writeStored(key: string, value: unknown, scope: Scope = "browser") {
  if (scope === "tab") tabKeys.add(key);
  values.set(key, value);
  unwritten.delete(key);
  try {
    if (value === undefined) storageOf(scope).removeItem(`evalog.${key}`);
    else storageOf(scope).setItem(`evalog.${key}`, JSON.stringify(value));
  } catch {
    // Storage is full or switched off. The value still lasts as long as the page, and no older one may outlast it.
    unwritten.add(key);
    ifStorageWorks(() => storageOf(scope).removeItem(`evalog.${key}`));
  }
  listeners.forEach((listener) => listener());
}

/** Forgets everything that is stored for this tab alone, such as unsaved edits. */
export function clearTab() {
  ifStorageWorks(() => sessionStorage.clear());
  for (const key of tabKeys) values.delete(key);
  listeners.forEach((listener) => listener());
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
