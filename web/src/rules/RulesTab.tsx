import { useQuery } from "@tanstack/react-query";
import { Ellipsis, Magnet, Pause, Pencil, Play, Plus, Rewind, Trash2 } from "lucide-react";
import { useState } from "react";
import { Link } from "react-router";
import { api, type Api } from "../api/client";
import { POLL_MS, TOAST_ERRORS, useAction } from "../api/queries";
import { useExperiment } from "../shell/ExperimentPage";
import { datasetUrl } from "../shell/links";
import { sinceOf, TIME_RANGES } from "../traces/timeRanges";
import { Badge, bind, Button, Field, IconButton, options } from "../ui/controls";
import { DeleteDialog, FormDialog } from "../ui/Dialog";
import { count, plural } from "../ui/format";
import { useUrlState } from "../ui/hooks";
import { Menu, MenuItem } from "../ui/Menu";
import { Empty, Loaded } from "../ui/states";
import { Table } from "../ui/Table";
import { RuleDialog } from "./RuleDialog";
import { OUTCOMES } from "./RulePreview";

type Rule = Api["RuleInfo"];
type RuleDialogProps = { rule: Rule; onClose: () => void };

const COUNTS = Object.entries({ matched: "Matched", ...OUTCOMES }) as ["matched" | keyof typeof OUTCOMES, string][];
const COUNT_TITLES = COUNTS.map(([, title]) => title);

function BackfillDialog({ rule: { rule_id, name, dataset }, onClose }: RuleDialogProps) {
  const [range, setRange] = useState("7d");
  const backfill = async () => {
    const found = await api.post("/rules/{rule_id}/backfill", { path: { rule_id }, body: { since: sinceOf(range) } });
    return `Captured ${count(found.captured ?? 0)} of ${plural(found.matched ?? 0, "matching trace")}`;
  };
  return (
    <FormDialog title={`Backfill ${name}`} submitLabel="Backfill" onSubmit={backfill} onClose={onClose}>
      <p className="muted">Adds earlier traces that match to {dataset}. Repeating it adds nothing twice.</p>
      <Field label="Traces from">
        <select autoFocus {...bind(range, setRange)}>
          {options(TIME_RANGES)}
        </select>
      </Field>
    </FormDialog>
  );
}

function DeleteRuleDialog({ rule: { rule_id, name, dataset }, onClose }: RuleDialogProps) {
  const remove = () => api.delete("/rules/{rule_id}", { path: { rule_id } });
  return (
    <DeleteDialog name={name} remove={remove} onClose={onClose}>
      The records that it has captured stay in {dataset}.
    </DeleteDialog>
  );
}

const DIALOGS = new Map<string, (props: RuleDialogProps) => React.ReactNode>([
  ["edit", RuleDialog],
  ["backfill", BackfillDialog],
  ["delete", DeleteRuleDialog],
]);

function RuleRow({ rule, counts }: { rule: Rule; counts: Api["RuleCounts"] | undefined }) {
  const { rule_id, revision, name, dataset_id, settings } = rule;
  const experiment = useExperiment();
  const [, setParams] = useUrlState();
  const opens = (dialog: string) => () => setParams({ dialog, rule: rule_id });
  const toggle = useAction(async () => {
    const body = { rule_id, revision, name, dataset: dataset_id, settings: { ...settings, paused: !settings.paused } };
    await api.post("/rules", { body });
  });
  const reasons = Object.entries(counts?.reasons ?? {}).map(([reason, number]) => `${number}: ${reason}`);
  return (
    <tr>
      <td>
        <span className="row">
          <strong className="clip">{name}</strong>
          {rule.blocked ? (
            <Badge tone="danger">Blocked</Badge>
          ) : (
            <Badge tone={settings.paused ? "warning" : "success"}>{settings.paused ? "Paused" : "Active"}</Badge>
          )}
          {!settings.experiment && <Badge>All experiments</Badge>}
        </span>
        <p className="mono muted prose">{settings.filter ?? "Every trace"}</p>
        {rule.blocked && <p className="danger prose">{rule.blocked}</p>}
      </td>
      <td>
        <Link to={datasetUrl(experiment, dataset_id)}>{rule.dataset}</Link>
      </td>
      {COUNTS.map(([outcome]) => (
        <td
          key={outcome}
          className={counts?.[outcome] ? "numeric" : "numeric faint"}
          title={outcome === "unmappable" ? reasons.join("\n") : undefined}
        >
          {counts && count(counts[outcome] ?? 0)}
        </td>
      ))}
      <td>
        <span className="row tight end">
          <Button
            variant="quiet"
            icon={settings.paused ? Play : Pause}
            disabled={toggle.isPending}
            onClick={() => toggle.mutate(undefined, TOAST_ERRORS)}
          >
            {settings.paused ? "Resume" : "Pause"}
          </Button>
          <Button variant="quiet" icon={Rewind} onClick={opens("backfill")}>
            Backfill
          </Button>
          <Menu trigger={<IconButton label="More actions" icon={Ellipsis} />}>
            <MenuItem icon={Pencil} onSelect={opens("edit")}>
              Edit
            </MenuItem>
            <MenuItem icon={Trash2} onSelect={opens("delete")}>
              Delete
            </MenuItem>
          </Menu>
        </span>
      </td>
    </tr>
  );
}

function RulesTable({ rules }: { rules: Rule[] }) {
  const { data: counts } = useQuery({
    queryKey: ["rule counts"],
    queryFn: () => api.get("/rules/counts", {}),
    refetchInterval: POLL_MS,
  });
  if (rules.length === 0) {
    return (
      <Empty icon={Magnet} title="No capture rules yet">
        Create one here, or filter the Traces tab and turn that filter into a rule.
      </Empty>
    );
  }
  return (
    <Table headings={["Rule", "Dataset", ...COUNT_TITLES, ""]} numeric={COUNT_TITLES}>
      {rules.map((rule) => (
        <RuleRow key={rule.rule_id} rule={rule} counts={counts?.[rule.rule_id]} />
      ))}
    </Table>
  );
}

export function RulesTab() {
  const { name } = useExperiment();
  const [params, setParams] = useUrlState();
  const rules = useQuery({ queryKey: ["rules"], queryFn: () => api.get("/rules", {}), refetchInterval: POLL_MS });
  const chosen = rules.data?.find((rule) => rule.rule_id === params.get("rule"));
  const OpenDialog = DIALOGS.get(params.get("dialog") ?? "");
  const close = () => setParams({ dialog: null, rule: null });
  return (
    <>
      <div className="bar">
        <span className="grow muted">A capture rule adds matching traces to a dataset as they arrive.</span>
        <Button variant="primary" icon={Plus} onClick={() => setParams({ dialog: "rule" })}>
          Create rule
        </Button>
      </div>
      <Loaded query={rules}>
        {(all) => <RulesTable rules={all.filter((rule) => (rule.settings.experiment ?? name) === name)} />}
      </Loaded>
      {params.get("dialog") === "rule" && <RuleDialog onClose={close} />}
      {OpenDialog && chosen && <OpenDialog rule={chosen} onClose={close} />}
    </>
  );
}
