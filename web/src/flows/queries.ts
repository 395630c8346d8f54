import { queryOptions, useQuery } from "@tanstack/react-query";
import { api, type Api } from "../api/client";
import { POLL_MS } from "../api/queries";

export type Flow = Api["FlowInfo"];

export const isBuiltIn = (flow: Flow) => flow.owner === null;
export const shortName = (flow: Flow) => (isBuiltIn(flow) ? flow.name.replace("gallery/", "") : flow.name);

export const useFlows = () =>
  useQuery({ queryKey: ["flows"], queryFn: () => api.get("/flows", {}), refetchInterval: POLL_MS });

/** Without a version, the newest. */
export const flowQuery = (flow_id: string, version?: number) =>
  queryOptions({
    queryKey: ["flow", flow_id, version],
    queryFn: () => api.get("/flows/{flow_id}", { path: { flow_id }, query: { version } }),
  });
