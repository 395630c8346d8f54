import { useQuery } from "@tanstack/react-query";
import { Gauge, Plus, Trash2 } from "lucide-react";
import { useState } from "react";
import { useRights } from "../access/queries";
import { api, type Api } from "../api/client";
import { POLL_MS } from "../api/queries";
import { useExperiment, useMayRun } from "../shell/ExperimentPage";
import { Button, IconButton } from "../ui/controls";
import { DeleteDialog } from "../ui/Dialog";
import { useUrlState } from "../ui/hooks";
import { Empty, Loaded } from "../ui/states";
import { Table } from "../ui/Table";
import { CountCells, PauseButton, RuleCell } from "./parts";
import { ScoringRuleDialog } from "./ScoringRuleDialog";

type Rule = Api["ScoringRuleInfo"];

const COUNTS = { scored: "Scored", failed: "Failed", skipped: "Skipped", unmappable: "Unmappable" };
const COUNT_TITLES = Object.values(COUNTS);
const PERCENT = new Intl.NumberFormat("en", { style: "percent", maximumSignificantDigits: 3 });

function ScoringRuleRow({ rule }: { rule: Rule }) {
  const { rule_id, name, settings, paused } = rule;
  const path = { rule_id };
  const rights = useRights();
  const mayChange =
    rights.onServer("run_code") &&
    (rights.has("write", { experiment: settings.experiment ?? "*" }) ||
      (!settings.experiment && rights.is(rule.created_by)));
  const [deleting, setDeleting] = useState(false);
  const { data: counts } = useQuery({
    queryKey: ["scoring counts", rule_id],
    queryFn: () => api.get("/scoring-rules/{rule_id}/counts", { path }),
    refetchInterval: POLL_MS,
  });
  const toggle = async () => {
    await api.patch("/scoring-rules/{rule_id}", { path, body: { paused: !paused } });
    if (paused) return `Resumed ${name}. The traces of its pause stay unscored.`;
  };
  return (
    <tr>
      <RuleCell name={name} settings={settings} paused={paused} blocked={rule.blocked} reasons={counts?.reasons}>
        {paused && <p className="warning">Traces are skipped meanwhile, and are not scored later.</p>}
      </RuleCell>
      <td data-title="Flow">
        {settings.flow}
        <p className="mono muted prose">{rule.score_names.map((score) => `scores.${score}`).join(", ")}</p>
      </td>
      <td data-title="Sample">{PERCENT.format(settings.sample_rate ?? 0)}</td>
      <CountCells titles={COUNTS} counts={counts} />
      <td>
        {mayChange && (
          <span className="row tight end">
            <PauseButton paused={paused} toggle={toggle} />
            <IconButton label="Delete" icon={Trash2} onClick={() => setDeleting(true)} />
          </span>
        )}
        {deleting && (
          <DeleteDialog
            name={name}
            remove={() => api.delete("/scoring-rules/{rule_id}", { path })}
            onClose={() => setDeleting(false)}
          >
            The scores that it has given stay on their traces.
          </DeleteDialog>
        )}
      </td>
    </tr>
  );
}

function ScoringTable({ rules }: { rules: Rule[] }) {
  const mayCreate = useMayRun();
  if (rules.length === 0) {
    return (
      <Empty icon={Gauge} title="No scoring rules yet">
        {mayCreate
          ? "Create one from a flow of the gallery, or from one that you have saved."
          : "Creating one needs a token with the right run_code, and write on this experiment."}
      </Empty>
    );
  }
  return (
    <Table cards headings={["Rule", "Flow", "Sample", ...COUNT_TITLES, ""]} numeric={COUNT_TITLES}>
      {rules.map((rule) => (
        <ScoringRuleRow key={rule.rule_id} rule={rule} />
      ))}
    </Table>
  );
}

export function ScoringRules() {
  const { name } = useExperiment();
  const mayCreate = useMayRun();
  const [params, setParams] = useUrlState();
  const rules = useQuery({
    queryKey: ["scoring rules"],
    queryFn: () => api.get("/scoring-rules", {}),
    refetchInterval: POLL_MS,
  });
  return (
    <section aria-label="Scoring rules">
      <div className="bar wraps">
        <h2>Scoring rules</h2>
        <span className="grow muted">They score a sample of matching traces with a flow as they arrive.</span>
        {mayCreate && (
          <Button icon={Plus} onClick={() => setParams({ dialog: "scoring-rule" })}>
            Create scoring rule
          </Button>
        )}
      </div>
      <Loaded query={rules}>
        {(all) => <ScoringTable rules={all.filter((rule) => (rule.settings.experiment ?? name) === name)} />}
      </Loaded>
      {params.get("dialog") === "scoring-rule" && mayCreate && (
        <ScoringRuleDialog onClose={() => setParams({ dialog: null })} />
      )}
    </section>
  );
}
