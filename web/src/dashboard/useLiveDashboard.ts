import { EventSourceParserStream } from "eventsource-parser/stream";
import { useEffect, useState, useSyncExternalStore } from "react";
import { type Api, ApiError, send } from "../api/client";

type View = Record<string, string | null | undefined>;

export interface Live {
  dashboard?: Api["Dashboard"];
  /** Missing until the stream of this very view has given a dashboard, and again once it is lost. */
  freshness?: Api["Freshness"];
  /** When the last message came, once the connection is lost. */
  lost?: { since?: number; cause: string };
  /** Why the server will not show this view. */
  refusal?: ApiError;
}

// The server speaks every second.
const SILENCE_MS = 4000;
const RETRY_MS = 1000;

async function listen(view: View, stop: AbortSignal, onUpdate: (update: Api["DashboardUpdate"]) => void) {
  const silence = new AbortController();
  const watch = () => setTimeout(() => silence.abort(), SILENCE_MS);
  let watchdog = watch();
  try {
    const response = await send("get", "/dashboard/live", {
      query: view,
      signal: AbortSignal.any([stop, silence.signal]),
    });
    const events = response.body!.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream());
    const reader = events.getReader();
    for (let event = await reader.read(); !event.done; event = await reader.read()) {
      clearTimeout(watchdog);
      watchdog = watch();
      onUpdate(JSON.parse(event.value.data) as Api["DashboardUpdate"]);
    }
  } finally {
    clearTimeout(watchdog);
  }
}

async function follow(view: View, stop: AbortSignal, set: (change: (old: Live) => Live) => void) {
  let heard: number | undefined;
  while (!stop.aborted) {
    let current: Api["Dashboard"] | undefined;
    const error: unknown = await listen(view, stop, ({ dashboard, freshness }) => {
      const shown = (current = dashboard ?? current);
      heard = Date.now();
      if (stop.aborted) return;
      if (shown || freshness.state === "lagging") set((old) => ({ dashboard: shown ?? old.dashboard, freshness }));
    }).catch((failure: unknown) => failure);
    if (stop.aborted) return;
    if (error instanceof ApiError && error.code !== "unavailable") return set(() => ({ refusal: error }));
    const cause = error instanceof ApiError ? error.message : "The connection to the server was lost.";
    set(({ dashboard }) => ({ dashboard, lost: { since: heard, cause } }));
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

function onVisibilityChange(notify: () => void) {
  document.addEventListener("visibilitychange", notify);
  return () => document.removeEventListener("visibilitychange", notify);
}

/** Reconnects by itself. A hidden tab lets go of its stream, as a browser allows only six to one server. */
export function useLiveDashboard(view: View): Live {
  const [live, setLive] = useState<Live>({});
  const hidden = useSyncExternalStore(onVisibilityChange, () => document.hidden);
  const key = JSON.stringify(view);
  useEffect(() => {
    if (hidden) return;
    const stop = new AbortController();
    void follow(JSON.parse(key) as View, stop.signal, setLive);
    return () => {
      stop.abort();
      setLive(({ dashboard }) => ({ dashboard }));
    };
  }, [key, hidden]);
  return live;
}
