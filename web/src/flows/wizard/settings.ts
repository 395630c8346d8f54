// What the wizard holds for each flow that it will run, and how that becomes a request.
import { queryOptions } from "@tanstack/react-query";
import { api, type Api } from "../../api/client";

export type Details = Api["FlowDetails"];

export interface Settings {
  dataset: string;
  datasetVersion: string;
  variant: string;
  joinOn: string;
  model: string;
  /** Only what was typed; other inputs follow their suggestion. */
  mapping: Record<string, string>;
  /** By `slotOf` a connection's use. */
  connections: Record<string, string>;
}

/** A flow with its settings, and the references that its mapping may use. */
export interface Planned {
  details: Details;
  settings: Settings;
  references: string[];
  problem: Error | null;
}

export const UNSET: Settings = {
  dataset: "",
  datasetVersion: "",
  variant: "",
  joinOn: "",
  model: "",
  mapping: {},
  connections: {},
};

const ANSWERS = ["answer", "prediction", "response"];
const TRUTHS = ["ground_truth", "groundtruth", "baseline_answer"];

export const slotOf = (use: Api["ConnectionUse"]) => `${use.node}.${use.input}`;
export const datasetOf = ({ dataset, datasetVersion }: Settings) =>
  dataset && datasetVersion.trim() ? `${dataset}@${datasetVersion.trim()}` : dataset;

export const referencesQuery = (query: { dataset?: string; run?: string }) =>
  queryOptions({
    queryKey: ["references", query],
    queryFn: () => api.get("/batches/references", { query }),
    enabled: Boolean(query.dataset || query.run),
  });

/** An answer is looked for only among the run's outputs, lest the ground truth be scored against itself. */
function suggestion(name: string, references: string[]): string {
  const outputs = references.filter((each) => each.startsWith("${run.outputs"));
  const output = (key: string) => `\${run.outputs.${key}}`;
  const column = (key: string) => `\${data.${key}}`;
  const named = outputs.filter((each) => each !== "${run.outputs}");
  const ofTrace = ANSWERS.includes(name) ? "answer" : TRUTHS.includes(name) ? "expectations.expected_response" : name;
  const candidates =
    outputs.length > 0 && ANSWERS.includes(name)
      ? [...[name, ...ANSWERS].map(output), ...(named.length > 1 ? [] : outputs)]
      : [column(name), output(name), ...(TRUTHS.includes(name) ? [...TRUTHS, "expected_response"].map(column) : [])];
  return [...candidates, `\${trace.${ofTrace}}`].find((each) => references.includes(each)) ?? "";
}

export const mappingOf = ({ details, settings, references }: Planned) =>
  details.outline.inputs.map((input) => ({
    input,
    value: settings.mapping[input.name] ?? suggestion(input.name, references),
  }));

export function choiceOf(planned: Planned): Api["FlowChoice"] {
  const { details, settings } = planned;
  const connections: Record<string, Record<string, string>> = {};
  for (const use of details.outline.connections) {
    const chosen = settings.connections[slotOf(use)];
    if (chosen) connections[use.node] = { ...connections[use.node], [use.input]: chosen };
  }
  const mapped = mappingOf(planned).filter(({ value }) => value !== "");
  return {
    flow_id: details.flow.flow_id,
    version: details.version,
    dataset: datasetOf(settings) || null,
    variant: settings.variant || null,
    model: settings.model.trim() || null,
    join_on: settings.dataset ? settings.joinOn.split(",").flatMap((name) => name.trim() || []) : [],
    column_mapping: Object.fromEntries(mapped.map(({ input, value }) => [input.name, value])),
    connections,
  };
}
