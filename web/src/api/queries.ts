import { QueryClient, useMutation, useQuery } from "@tanstack/react-query";
import { toast } from "../ui/Toasts";
import { api, ApiError } from "./client";

/** How often open views look for what others have changed. */
export const POLL_MS = 2500;

export const queryClient = new QueryClient({
  defaultOptions: {
    queries: {
      // Sharing would copy objects, and copies do not know their exact text.
      structuralSharing: false,
      // The server is usually on this machine, which works while the browser is offline.
      networkMode: "always",
      retry: (failures, error) => failures < 2 && error instanceof ApiError && error.code === "unavailable",
    },
    mutations: { networkMode: "always" },
  },
});

/** For what cannot change, such as the records of a version. No write refreshes it. */
export const IMMUTABLE = { staleTime: "static", gcTime: 30_000 } as const;

/** A write, which refreshes what is on screen. Text that it returns is shown as a toast. */
export function useAction<Input = void>(action: (input: Input) => Promise<string | void>) {
  return useMutation({
    mutationFn: action,
    onSuccess: async (message) => {
      await queryClient.invalidateQueries();
      if (message) toast(message);
    },
  });
}

/** For `mutate` on a control that has nowhere to show an error. */
export const TOAST_ERRORS = { onError: (error: Error) => toast(error.message, "danger") };

export const EXPERIMENTS = { queryKey: ["experiments"], queryFn: () => api.get("/experiments", {}) };

export const useExperiments = () => useQuery({ ...EXPERIMENTS, refetchInterval: POLL_MS });

export const useDatasets = (query: { experiment?: string; namespace?: string; deleted?: boolean }) =>
  useQuery({ queryKey: ["datasets", query], queryFn: () => api.get("/datasets", { query }), refetchInterval: POLL_MS });
