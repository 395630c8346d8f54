import { useQuery } from "@tanstack/react-query";
import { api, type Api } from "../api/client";
import { useStored } from "../ui/stored";

export type Right = Api["Grant"]["right"];
type Level = "read" | "write" | "create" | "manage";

/** How soon an open page follows a change of grants. */
const REFRESH_MS = 10_000;

const useToken = () => useStored("token", "")[0];

export const useIdentity = () =>
  useQuery({
    queryKey: ["identity", useToken()],
    queryFn: () => api.get("/access/identity", {}),
    refetchInterval: ({ state }) => state.data && REFRESH_MS,
  });

/** Whether a level is granted there. The server decides, so until it has answered, controls stay in place. */
export function useMay(place: { namespace: string } | { experiment: string }) {
  const verified = useIdentity().data?.verified;
  const { data } = useQuery({
    queryKey: ["levels", useToken(), place],
    queryFn: () => api.get("/access/levels", { query: place }),
    refetchInterval: REFRESH_MS,
    enabled: verified === true,
  });
  return (level: Level) => data?.includes(level) ?? true;
}

export function describeGrant({ right, namespace, experiment }: Api["Grant"]) {
  if (namespace) return `${right} on ${namespace === "*" ? "every namespace" : `the namespace ${namespace}`}`;
  if (experiment) return `${right} on ${experiment === "*" ? "every experiment" : `the experiment ${experiment}`}`;
  return `${right} on the server`;
}

export const describeKind = ({ kind, experiments }: Api["TokenInfo"]) =>
  kind === "ingest" ? `Ingest to ${experiments.join(", ")}` : kind === "person" ? "Person" : "Service";
