import { useEffect, useState } from "react";
import { ApiError } from "../api/client";
import { POLL_MS, queryClient } from "../api/queries";

/**
 * Says why the server cannot answer this page yet, as during an upgrade, and asks again until it can.
 * A query forgets its error each time that it is tried again, so a view alone would mostly look as if it were loading.
 */
export function WaitingNotice() {
  const [reason, setReason] = useState("");
  useEffect(() => {
    const cache = queryClient.getQueryCache();
    const refused = new Set<string>();
    const waiting = () => cache.findAll({ type: "active", predicate: (query) => refused.has(query.queryHash) });
    const clearIfDone = () => waiting().length || setReason("");
    const unsubscribe = cache.subscribe((event) => {
      if (event.type !== "updated") return;
      const { action, query } = event;
      if (action.type !== "failed" && action.type !== "error" && action.type !== "success") return;
      if (action.type !== "success" && action.error instanceof ApiError && action.error.status === 503) {
        refused.add(query.queryHash);
        setReason(action.error.message);
      } else if (refused.delete(query.queryHash)) clearIfDone();
    });
    const timer = setInterval(() => {
      clearIfDone();
      // A failure is kept in the query's state, where its view finds it.
      for (const query of waiting()) query.fetch().catch(() => undefined);
    }, POLL_MS);
    return () => {
      unsubscribe();
      clearInterval(timer);
    };
  }, []);
  return (
    reason && (
      <p role="status" className="bar warning">
        This page is waiting for the server, and will update by itself: {reason}
      </p>
    )
  );
}
