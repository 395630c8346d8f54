import { useQuery } from "@tanstack/react-query";
import { Ellipsis, Magnet, Pencil, Plus, Rewind, Trash2 } from "lucide-react";
import { Link } from "react-router";
import { namespaceOf, useMayAddRecords, useRights } from "../access/queries";
import { api, type Api } from "../api/client";
import { POLL_MS, TOAST_ERRORS, useAction } from "../api/queries";
import { useExperiment } from "../shell/ExperimentPage";
import { datasetUrl } from "../shell/links";
import { Button, IconButton } from "../ui/controls";
import { DeleteDialog } from "../ui/Dialog";
import { count, moment, plural } from "../ui/format";
import { useUrlState } from "../ui/hooks";
import { Menu, MenuItem } from "../ui/Menu";
import { Empty, Loaded } from "../ui/states";
import { useStored } from "../ui/stored";
import { Table } from "../ui/Table";
import { backfill, BackfillDialog } from "./BackfillDialog";
import { CountCells, PauseButton, RuleCell } from "./parts";
import { RuleDialog } from "./RuleDialog";
import { OUTCOMES } from "./RulePreview";
import { ScoringRules } from "./ScoringRules";

type Rule = Api["RuleInfo"];
type RuleDialogProps = { rule: Rule; onClose: () => void };

const COUNTS = { matched: "Matched", ...OUTCOMES };
const COUNT_TITLES = Object.values(COUNTS);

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

/** Offers the traces that were skipped since `since`. `onAnswered` is called once they are taken or declined. */
function BackfillOffer({ ruleId, since, onAnswered }: { ruleId: string; since: string; onAnswered: () => void }) {
  const take = useAction(async () => {
    const result = await backfill(ruleId, { changed_since: since });
    onAnswered();
    return result;
  });
  return (
    <div className="row wraps notice warning">
      <span>It skipped the traces of its pause, which began {moment(since)}.</span>
      <Button disabled={take.isPending} aria-busy={take.isPending} onClick={() => take.mutate(undefined, TOAST_ERRORS)}>
        Backfill the pause
      </Button>
      <Button variant="quiet" onClick={onAnswered}>
        Leave them out
      </Button>
    </div>
  );
}

/** A rule is changed by whoever may write to its dataset. */
function useMayChange() {
  const rights = useRights();
  return (rule: Rule) => rights.has("write", { namespace: namespaceOf(rule.dataset) });
}

function RuleRow({ rule, counts }: { rule: Rule; counts: Api["RuleCounts"] | undefined }) {
  const { rule_id, revision, name, dataset_id, settings, last_pause } = rule;
  const { paused } = settings;
  const experiment = useExperiment();
  const [, setParams] = useUrlState();
  const [skippedSince, setSkippedSince] = useStored(`skipped.${rule_id}`, "");
  const mayChange = useMayChange()(rule);
  const opens = (dialog: string) => () => setParams({ dialog, rule: rule_id });
  const toggle = async () => {
    const body = { rule_id, revision, name, dataset: dataset_id, settings: { ...settings, paused: !paused } };
    await api.post("/rules", { body });
    // An offer that has not been answered grows to cover this pause too.
    if (paused && last_pause) setSkippedSince(skippedSince || last_pause.since);
  };
  return (
    <tr>
      <RuleCell name={name} settings={settings} paused={paused} blocked={rule.blocked} reasons={counts?.reasons}>
        {typeof settings.max_total === "number" && counts && (counts.captured ?? 0) >= settings.max_total && (
          <p className="warning">It has reached its cap of {plural(settings.max_total, "record")}, and adds no more.</p>
        )}
        {!!counts?.clashed && (
          <p className="hint prose">
            {count(counts.clashed)} × left out, since only redaction makes its inputs those of another record
          </p>
        )}
        {paused && last_pause && (
          <p className="warning">
            Traces are skipped since {moment(last_pause.since)}. Resume offers to backfill them.
          </p>
        )}
        {mayChange && !paused && !rule.blocked && skippedSince && (
          <BackfillOffer ruleId={rule_id} since={skippedSince} onAnswered={() => setSkippedSince("")} />
        )}
      </RuleCell>
      <td data-title="Dataset">
        <Link to={datasetUrl(experiment, dataset_id)}>{rule.dataset}</Link>
      </td>
      <CountCells titles={COUNTS} counts={counts} />
      <td>
        {mayChange && (
          <span className="row tight end">
            <PauseButton paused={paused} toggle={toggle} />
            <Button variant="quiet" icon={Rewind} disabled={Boolean(rule.blocked)} onClick={opens("backfill")}>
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
        )}
      </td>
    </tr>
  );
}

function RulesTable({ rules }: { rules: Rule[] }) {
  const mayCreate = useMayAddRecords();
  const { data: counts } = useQuery({
    queryKey: ["rule counts"],
    queryFn: () => api.get("/rules/counts", {}),
    refetchInterval: POLL_MS,
  });
  if (rules.length === 0) {
    return (
      <Empty icon={Magnet} title="No capture rules yet">
        {mayCreate && "Create one here, or filter the Traces tab and turn that filter into a rule."}
      </Empty>
    );
  }
  return (
    <Table cards headings={["Rule", "Dataset", ...COUNT_TITLES, ""]} numeric={COUNT_TITLES}>
      {rules.map((rule) => (
        <RuleRow key={rule.rule_id} rule={rule} counts={counts?.[rule.rule_id]} />
      ))}
    </Table>
  );
}

function CaptureRules() {
  const { name } = useExperiment();
  const [params, setParams] = useUrlState();
  const rules = useQuery({ queryKey: ["rules"], queryFn: () => api.get("/rules", {}), refetchInterval: POLL_MS });
  const [mayCreate, mayChange] = [useMayAddRecords(), useMayChange()];
  const chosen = rules.data?.find((rule) => rule.rule_id === params.get("rule") && mayChange(rule));
  const OpenDialog = DIALOGS.get(params.get("dialog") ?? "");
  const close = () => setParams({ dialog: null, rule: null });
  return (
    <section aria-label="Capture rules">
      <div className="bar wraps">
        <h2>Capture rules</h2>
        <span className="grow muted">They add matching traces to a dataset as they arrive.</span>
        {mayCreate && (
          <Button variant="primary" icon={Plus} onClick={() => setParams({ dialog: "rule" })}>
            Create rule
          </Button>
        )}
      </div>
      <Loaded query={rules}>
        {(all) => <RulesTable rules={all.filter((rule) => (rule.settings.experiment ?? name) === name)} />}
      </Loaded>
      {params.get("dialog") === "rule" && mayCreate && <RuleDialog onClose={close} />}
      {OpenDialog && chosen && <OpenDialog rule={chosen} onClose={close} />}
    </section>
  );
}

export function RulesTab() {
  return (
    <div className="rules grow scrolls">
      <CaptureRules />
      <ScoringRules />
    </div>
  );
}
