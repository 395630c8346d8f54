import { useState } from "react";
import { api, type Api } from "../api/client";
import { DatasetPicker } from "../datasets/DatasetPicker";
import { fractionsOf, SharesEditor, sharesOf, sharesProblem, USUAL_SHARES } from "../datasets/Shares";
import { stringify, verbatim } from "../json/exact";
import { JsonEditor } from "../json/JsonEditor";
import { objectProblem, pretty } from "../json/text";
import { useExperiment } from "../shell/ExperimentPage";
import { FilterInput } from "../traces/FilterInput";
import { bind, Field } from "../ui/controls";
import { FormDialog } from "../ui/Dialog";
import { RedactionSummary } from "./RedactionSummary";
import { RulePreview } from "./RulePreview";

const DEFAULT_MAPPING = '{"inputs":null,"expectations":{},"tags":{}}';
const capOf = (text: string) => (text ? Number(text) : null);

/** Edits `rule`, or creates one that starts from `filter`. */
export function RuleDialog(props: { rule?: Api["RuleInfo"]; filter?: string; onClose: () => void }) {
  // The revision that was opened, so that someone else's edit meanwhile is a conflict and is not overwritten.
  const [rule] = useState(props.rule);
  const experiment = useExperiment();
  const saved = rule?.settings ?? { experiment: experiment.name, filter: props.filter };
  const [name, setName] = useState(rule?.name ?? "");
  const [dataset, setDataset] = useState(rule?.dataset_id ?? "");
  const [filter, setFilter] = useState(saved.filter ?? "");
  const [percent, setPercent] = useState(String(Number(((saved.sample_rate ?? 1) * 100).toPrecision(12))));
  const [perDay, setPerDay] = useState(String(saved.max_per_day ?? ""));
  const [inAll, setInAll] = useState(String(saved.max_total ?? ""));
  const [redact, setRedact] = useState(saved.redact ?? true);
  const [patterns, setPatterns] = useState(saved.redact_patterns?.join("\n") ?? "");
  const [mapping, setMapping] = useState(pretty(saved.mapping ? stringify(saved.mapping) : DEFAULT_MAPPING));
  const [shares, setShares] = useState(saved.splits ? sharesOf(saved.splits) : null);
  const sharesBroken = shares !== null && sharesProblem(shares) !== null;
  const mappingBroken = objectProblem(mapping) !== null;
  const settings: Api["RuleSettings"] = {
    ...saved,
    filter: filter.trim() || null,
    sample_rate: Number(percent) / 100,
    max_per_day: capOf(perDay),
    max_total: capOf(inAll),
    redact,
    redact_patterns: patterns.split("\n").filter(Boolean),
    splits: shares && !sharesBroken ? fractionsOf(shares) : null,
    mapping: mappingBroken ? undefined : verbatim(mapping),
  };
  const save = async () => {
    await api.post("/rules", {
      body: { name: name.trim(), dataset, settings, rule_id: rule?.rule_id, revision: rule?.revision },
    });
    return rule ? "Saved the rule" : "Created the rule. To capture earlier traces too, backfill it in the Rules tab.";
  };
  return (
    <FormDialog
      title={rule ? "Edit capture rule" : "Create capture rule"}
      size="full"
      submitLabel={rule ? "Save rule" : "Create rule"}
      disabled={mappingBroken || sharesBroken}
      onSubmit={save}
      onClose={props.onClose}
    >
      <div className="rule-panes">
        <div>
          <Field label="Name">
            <input autoFocus required placeholder="bad-answers" {...bind(name, setName)} />
          </Field>
          <DatasetPicker value={dataset} onChange={setDataset} />
          <div className="field">
            <span>Traces that match</span>
            <FilterInput value={filter} onChange={setFilter} />
          </div>
          <div className="fields">
            <Field label="Sample (%)">
              <input type="number" required min={0} max={100} step="any" {...bind(percent, setPercent)} />
            </Field>
            <Field label="Most a day">
              <input type="number" min={0} placeholder="No limit" {...bind(perDay, setPerDay)} />
            </Field>
            <Field label="Most in all">
              <input type="number" min={0} placeholder="No limit" {...bind(inAll, setInAll)} />
            </Field>
          </div>
          <label className="row">
            <input type="checkbox" checked={redact} onChange={() => setRedact(!redact)} />
            Redact personal data and secrets
          </label>
          <RedactionSummary />
          <Field label="Also redact" hint="Regular expressions, one on each line.">
            <textarea className="mono" placeholder="ORD-\d+" {...bind(patterns, setPatterns)} />
          </Field>
          <label className="row">
            <input type="checkbox" checked={shares !== null} onChange={() => setShares(shares ? null : USUAL_SHARES)} />
            Give each new record a split
          </label>
          {shares && <SharesEditor shares={shares} onChange={setShares} />}
          <details>
            <summary>Mapping</summary>
            <p className="hint">
              Null inputs are those that the app was called with. Values may be references, such as{" "}
              <code>{"${trace.question}"}</code>.
            </p>
            <JsonEditor label="Mapping JSON" value={mapping} onChange={setMapping} />
          </details>
        </div>
        <RulePreview request={{ settings, dataset: dataset || null, rule_id: rule?.rule_id }} />
      </div>
    </FormDialog>
  );
}
