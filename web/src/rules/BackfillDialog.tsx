import { useState } from "react";
import { api, type Api } from "../api/client";
import { sinceOf, TIME_RANGES } from "../traces/timeRanges";
import { bind, Field, options } from "../ui/controls";
import { FormDialog } from "../ui/Dialog";
import { count, moment, plural } from "../ui/format";

const LAST_PAUSE = "pause";
const NOT_ADDED = {
  already_captured: "captured before",
  duplicate: "already in the dataset",
  clashed: "clashed",
  sampled_out: "sampled out",
  capped: "over the cap",
  unmappable: "unmappable",
};

/** Returns a sentence on what became of the matching traces. */
export async function backfill(rule_id: string, body: Api["BackfillRequest"]) {
  const found = await api.post("/rules/{rule_id}/backfill", { path: { rule_id }, body });
  if (!found.matched) return "No trace matched, so nothing was added";
  const rest = (Object.keys(NOT_ADDED) as (keyof typeof NOT_ADDED)[]).flatMap((key) =>
    found[key] ? `${count(found[key])} ${NOT_ADDED[key]}` : [],
  );
  const added = `Added ${plural(found.added ?? 0, "record")} from ${plural(found.matched, "matching trace")}`;
  const updated = found.updated ? `. Updated expectations ${plural(found.updated, "time")}.` : "";
  return [added, rest.join(", ")].filter(Boolean).join(": ") + updated;
}

export function BackfillDialog({ rule, onClose }: { rule: Api["RuleInfo"]; onClose: () => void }) {
  const { rule_id, name, dataset, last_pause } = rule;
  const [range, setRange] = useState("7d");
  const submit = () =>
    backfill(rule_id, range === LAST_PAUSE ? { changed_since: last_pause?.since } : { since: sinceOf(range) });
  return (
    <FormDialog title={`Backfill ${name}`} submitLabel="Backfill" onSubmit={submit} onClose={onClose}>
      <p className="muted">Adds earlier traces that match to {dataset}. Repeating it adds nothing twice.</p>
      <Field label="Traces from">
        <select autoFocus {...bind(range, setRange)}>
          {last_pause && <option value={LAST_PAUSE}>Its last pause, since {moment(last_pause.since)}</option>}
          {options(TIME_RANGES)}
        </select>
      </Field>
    </FormDialog>
  );
}
