import { useQuery } from "@tanstack/react-query";
import { TriangleAlert } from "lucide-react";
import { api } from "../api/client";
import { Time } from "../ui/controls";
import { plural } from "../ui/format";

const REFRESH_MS = 10_000;

/** Says that traces are missing, if an app dropped spans at or after the start of the time range. */
export function DroppedSpans({ experiment, since }: { experiment: string; since?: string | null }) {
  const { data } = useQuery({
    queryKey: ["dropped spans", experiment, since],
    queryFn: ({ signal }) => api.get("/dropped-spans", { query: { experiment, since }, signal }),
    refetchInterval: REFRESH_MS,
  });
  const dropped = data?.[0];
  return (
    dropped && (
      <p role="status" className="notice warning">
        <TriangleAlert />
        <span>
          Some traces are missing or incomplete: apps have dropped {plural(dropped.count, "span")} in all, most recently{" "}
          <Time value={dropped.last_time} />. Their logs say why.
        </span>
      </p>
    )
  );
}
