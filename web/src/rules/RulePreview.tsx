import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { SearchX } from "lucide-react";
import { api, type Api } from "../api/client";
import { exact, stringify, verbatim } from "../json/exact";
import { JsonView } from "../json/JsonView";
import { Badge, Facts, Section } from "../ui/controls";
import { useDebounced } from "../ui/hooks";
import { Empty, Loading, Problem } from "../ui/states";

export const OUTCOMES: Record<Api["PreviewItem"]["result"], string> = {
  captured: "Captured",
  duplicate: "Duplicate",
  clashed: "Clashed",
  sampled_out: "Sampled out",
  capped: "Over the cap",
  unmappable: "Unmappable",
};

export function RecordFacts({ record }: { record: Api["RecordInput"] }) {
  const show = (field: "inputs" | "expectations" | "outputs" | "tags") =>
    !["null", "{}"].includes(exact(record, field)) && <JsonView json={exact(record, field)} />;
  return (
    <Facts
      facts={{
        Inputs: show("inputs"),
        Expectations: show("expectations"),
        Outputs: show("outputs"),
        Tags: show("tags"),
      }}
    />
  );
}

function Item({ item: { record, result, reason, trace_id } }: { item: Api["PreviewItem"] }) {
  return (
    <article className="card stack">
      <span className="row">
        <Badge tone={result === "captured" ? "success" : undefined}>
          {result === "captured" ? "New record" : OUTCOMES[result]}
        </Badge>
        <span className="hint grow">{reason}</span>
        <span className="hint">Trace {trace_id.slice(0, 8)}</span>
      </span>
      {record && <RecordFacts record={record} />}
    </article>
  );
}

/** The records that a rule would make of the newest matching traces. */
export function RulePreview({ request }: { request: Api["PreviewRequest"] }) {
  const text = useDebounced(stringify(request), 350);
  const { data, error } = useQuery({
    queryKey: ["rule preview", text],
    queryFn: ({ signal }) => api.post("/rules/preview", { body: verbatim(text) as Api["PreviewRequest"], signal }),
    placeholderData: keepPreviousData,
  });
  return (
    <Section title="Preview">
      <p className="hint">
        What the rule would make of the newest matching traces. Redactions are <mark>marked</mark>. Nothing is stored
        yet.
      </p>
      <Problem error={error} />
      {!data && !error && <Loading />}
      {data?.length === 0 && <Empty icon={SearchX} title="No traces match yet" />}
      {data?.map((item) => (
        <Item key={item.trace_id} item={item} />
      ))}
    </Section>
  );
}
