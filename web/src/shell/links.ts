import type { Api } from "../api/client";

export const experimentUrl = (experiment: Api["Experiment"]) => `/experiments/${experiment.experiment_id}`;
export const namespaceUrl = (namespace: string) => `/namespaces/${encodeURIComponent(namespace)}`;

export const datasetUrl = (experiment: Api["Experiment"], datasetId = "") =>
  `${experimentUrl(experiment)}/datasets${datasetId && `/${datasetId}`}`;

export const flowUrl = (experiment: Api["Experiment"], flowId = "") =>
  `${experimentUrl(experiment)}/flows${flowId && `/${flowId}`}`;

export const runUrl = (experiment: Api["Experiment"], runId = "") =>
  `${experimentUrl(experiment)}/runs${runId && `/${runId}`}`;
