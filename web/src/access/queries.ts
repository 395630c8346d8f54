import { useQuery } from "@tanstack/react-query";
import { api, type Api } from "../api/client";
import { claimTab } from "../api/identity";

export type Right = Api["Grant"]["right"];
type Level = "read" | "write" | "create" | "manage";
type Place = { namespace: string } | { experiment: string };

/** How soon an open page follows a change of grants. */
const REFRESH_MS = 10_000;

/** The shell draws no page until this has loaded. */
export const useIdentity = () =>
  useQuery({
    queryKey: ["identity"],
    queryFn: async () => {
      const identity = await api.get("/access/identity", {});
      claimTab(identity.verified ? identity.name : "");
      return identity;
    },
    // Every control asks, and most come and go.
    refetchOnMount: false,
    refetchInterval: ({ state }) => state.data && REFRESH_MS,
  });

export const namespaceOf = (dataset: string) => /^([^.]+\.[^.]+)\.[^.]+$/.exec(dataset)?.[1] ?? "main.default";

/** What the person may do. It only decides what to offer, since the server checks each request. */
export function useRights() {
  const { name, verified, rights, namespaces = {}, experiments = {} } = useIdentity().data ?? {};
  const where = (levels: Record<string, Level[]>, level: Level) =>
    Object.keys(levels).filter((granted) => levels[granted]?.includes(level));
  return {
    /** The names and patterns on which the level is granted. */
    namespacesWith: (level: Level) => where(namespaces, level),
    experimentsWith: (level: Level) => where(experiments, level),
    has: (level: Level, place: Place) =>
      "namespace" in place
        ? where(namespaces, level).some((each) =>
            [place.namespace, `${place.namespace.split(".")[0]}.*`, "*"].includes(each),
          )
        : where(experiments, level).some((each) => [place.experiment, "*"].includes(each)),
    onServer: (right: Right) => rights?.includes(right) ?? false,
    /** Whether this is the signed-in person's name. */
    is: (someone: string | null) => verified === true && someone === name,
  };
}

/** Whether a level is granted there. */
export function useMay(place: Place) {
  const { has } = useRights();
  return (level: Level) => has(level, place);
}

/** Whether there is any namespace whose datasets the person may add records to. */
export const useMayAddRecords = () => useRights().namespacesWith("write").length > 0;

export function describeGrant({ right, namespace, experiment }: Api["Grant"]) {
  if (namespace) return `${right} on ${namespace === "*" ? "every namespace" : `the namespace ${namespace}`}`;
  if (experiment) return `${right} on ${experiment === "*" ? "every experiment" : `the experiment ${experiment}`}`;
  return `${right} on the server`;
}

export const describeKind = ({ kind, experiments }: Api["TokenInfo"]) =>
  kind === "ingest" ? `Ingest to ${experiments.join(", ")}` : kind === "person" ? "Person" : "Service";
