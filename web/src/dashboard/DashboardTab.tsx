import { Hourglass, Plus, Unplug } from "lucide-react";
import { useEffect } from "react";
import { Link } from "react-router";
import { useAlerts } from "../alerts/queries";
import { useExperiment, useMayWrite } from "../shell/ExperimentPage";
import { experimentUrl } from "../shell/links";
import { FilterInput } from "../traces/FilterInput";
import { TimeRange, useTimeRange } from "../traces/TimeRange";
import { Badge, Button } from "../ui/controls";
import { moment, plural, sentence } from "../ui/format";
import { useUrlFilter, useUrlState } from "../ui/hooks";
import { Loading, Problem } from "../ui/states";
import "./dashboard.css";
import { GroupSelect } from "./fields";
import { PanelCard } from "./PanelCard";
import { PanelDialog, RemovePanelDialog } from "./panelDialogs";
import { type Live, useLiveDashboard } from "./useLiveDashboard";

const STATES = { live: "Live", checking: "Updating…", lagging: "Lagging", lost: "Reconnecting…" };
const ROLLED_UP_GROUPS = ["", "model", "status"];

function Staleness({ live: { lost, freshness } }: { live: Live }) {
  if (!lost && freshness?.state !== "lagging") return null;
  const time = lost ? lost.since : freshness?.complete_until;
  const cause = lost?.cause ?? freshness?.problem ?? "Processing is behind.";
  return (
    <p role="alert" className="notice warning">
      {lost ? <Unplug /> : <Hourglass />}
      <span>
        <strong>These numbers are not live{time && `: they are as of ${moment(time)}`}.</strong> {sentence(cause)}
      </span>
    </p>
  );
}

function FiringAlerts() {
  const experiment = useExperiment();
  const firing = useAlerts().data?.filter((alert) => alert.firing && !alert.settings.paused).length;
  if (!firing) return null;
  return (
    <Link to={`${experimentUrl(experiment)}/alerts`}>
      <Badge tone="danger">{plural(firing, "alert")} firing</Badge>
    </Link>
  );
}

function stepText(seconds: number): string {
  if (seconds >= 86_400) return `${plural(seconds / 86_400, "day")} (UTC)`;
  return seconds >= 3600 ? plural(seconds / 3600, "hour") : plural(seconds / 60, "minute");
}

function Dashboard() {
  const { name: experiment } = useExperiment();
  const [params, setParams] = useUrlState();
  const [filter, typing] = useUrlFilter();
  const group = params.get("group") ?? "";
  const live = useLiveDashboard({ experiment, filter, group_by: group, ...useTimeRange().bounds });
  const { dashboard, refusal } = live;
  const state = live.lost ? "lost" : (live.freshness?.state ?? "checking");
  const mayWrite = useMayWrite();
  const dialog = mayWrite && params.get("dialog");
  const chosen = dashboard?.panels.find((panel) => panel.settings && panel.panel_id === params.get("panel"));
  const close = () => setParams({ dialog: null, panel: null });
  return (
    <>
      <div className="bar wraps">
        <FilterInput {...typing} />
        <GroupSelect none="No grouping" value={group} onChange={(next) => setParams({ group: next })} />
        <TimeRange />
        {mayWrite && (
          <Button variant="primary" icon={Plus} onClick={() => setParams({ dialog: "panel" })}>
            Add panel
          </Button>
        )}
      </div>
      <Problem error={refusal} />
      <Staleness live={live} />
      <div className="grow scrolls dashboard">
        {!dashboard && !refusal && <Loading />}
        {dashboard?.notes?.map((note) => (
          <p key={note} role="note" className="muted dashboard-notes">
            {note}
          </p>
        ))}
        <div className={state === "live" ? "panels" : "panels stale"}>
          {dashboard?.panels.map((panel) => (
            <PanelCard key={panel.panel_id} panel={panel} dashboard={dashboard} />
          ))}
        </div>
      </div>
      <footer className="bar status">
        <span className="grow clip">
          {dashboard && `Each point is ${stepText(dashboard.step_seconds)}. Click one to see what is behind it.`}
          {dashboard && (filter || !ROLLED_UP_GROUPS.includes(group)) && " This view counts only retained traces."}
        </span>
        <FiringAlerts />
        {!refusal && (
          <span aria-label="Freshness" className={state === "live" ? "live" : state === "checking" ? "" : "warning"}>
            {STATES[state]}
          </span>
        )}
      </footer>
      {dialog === "panel" && <PanelDialog onClose={close} />}
      {dialog === "edit" && chosen && <PanelDialog panel={chosen} onClose={close} />}
      {dialog === "remove" && chosen && <RemovePanelDialog panel={chosen} onClose={close} />}
    </>
  );
}

/** It opens on the last hour, where new traffic shows at once. */
export function DashboardTab() {
  const [params, setParams] = useUrlState();
  const ranged = params.has("range");
  useEffect(() => {
    if (!ranged) setParams({ range: "1h" }, { replace: true });
  });
  return ranged && <Dashboard />;
}
