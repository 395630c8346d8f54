import { useQuery } from "@tanstack/react-query";
import { api } from "../api/client";
import { POLL_MS } from "../api/queries";
import { useExperiment } from "../shell/ExperimentPage";

/** The open experiment's alerts, and those on all experiments. */
export function useAlerts() {
  const { name } = useExperiment();
  return useQuery({
    queryKey: ["alerts"],
    queryFn: () => api.get("/alerts", {}),
    select: (all) => all.filter((alert) => (alert.settings.experiment ?? name) === name),
    refetchInterval: POLL_MS,
  });
}
