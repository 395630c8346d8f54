import { useQuery } from "@tanstack/react-query";
import { Bell, Ellipsis, History, Pause, Pencil, Play, Plus, Trash2 } from "lucide-react";
import type { ReactNode } from "react";
import { useRights } from "../access/queries";
import { api, type Api } from "../api/client";
import { POLL_MS, TOAST_ERRORS, useAction } from "../api/queries";
import { formatValue } from "../dashboard/values";
import { useMayWrite } from "../shell/ExperimentPage";
import { Badge, Button, IconButton, Time } from "../ui/controls";
import { DeleteDialog } from "../ui/Dialog";
import { sentence } from "../ui/format";
import { useUrlState } from "../ui/hooks";
import { Menu, MenuItem } from "../ui/Menu";
import { Empty, Loaded, Problem } from "../ui/states";
import { Table } from "../ui/Table";
import { AlertDialog } from "./AlertDialog";
import { Delivery } from "./Delivery";
import { HistoryDialog } from "./HistoryDialog";
import { useAlerts } from "./queries";

type Alert = Api["AlertInfo"];
type AlertDialogProps = { alert: Alert; onClose: () => void };

function DeleteAlertDialog({ alert: { alert_id, name }, onClose }: AlertDialogProps) {
  const remove = () => api.delete("/alerts/{alert_id}", { path: { alert_id } });
  return (
    <DeleteDialog name={name} remove={remove} onClose={onClose}>
      Its history goes with it, and so does any notification that is still being retried.
    </DeleteDialog>
  );
}

const DIALOGS = new Map<string, (props: AlertDialogProps) => ReactNode>([
  ["edit", AlertDialog],
  ["history", HistoryDialog],
  ["delete", DeleteAlertDialog],
]);

function State({ alert }: { alert: Alert }) {
  if (alert.blocked) return <span className="danger prose">Blocked: {alert.blocked}</span>;
  if (alert.settings.paused) return <Badge tone="warning">Paused</Badge>;
  if (alert.warning && !alert.firing) return <Badge tone="warning">Cannot fire</Badge>;
  return alert.firing ? <Badge tone="danger">Firing</Badge> : <Badge tone="success">OK</Badge>;
}

function Notifies({ alert: { has_webhook, delivery = "none", delivery_error } }: { alert: Alert }) {
  if (!has_webhook) return "Nobody";
  if (delivery === "none") return "Webhook";
  return (
    <>
      Webhook: <Delivery delivery={delivery} error={delivery_error} />
    </>
  );
}

/** Changing an alert that has a webhook decides what the server calls, so it also needs the right to run code. */
function useMayChange() {
  const rights = useRights();
  return ({ settings: { experiment }, owner = null, has_webhook }: Alert) =>
    (rights.has("write", { experiment: experiment ?? "*" }) ||
      (!experiment && rights.is(owner) && rights.experimentsWith("write").length > 0)) &&
    (!has_webhook || rights.onServer("run_code"));
}

function AlertRow({ alert }: { alert: Alert }) {
  const { alert_id, revision, name, settings } = alert;
  const [, setParams] = useUrlState();
  const mayChange = useMayChange()(alert);
  const show = (dialog: string) => () => setParams({ dialog, alert: alert_id });
  const reading = useQuery({
    queryKey: ["alert reading", alert_id],
    queryFn: () => api.get("/alerts/{alert_id}/reading", { path: { alert_id } }),
    refetchInterval: POLL_MS,
  });
  const value = reading.error ? undefined : reading.data?.value;
  const pause = useAction(async (paused: boolean) => {
    await api.post("/alerts", { body: { alert_id, revision, name, settings: { ...settings, paused } } });
  });
  return (
    <tr>
      <td>
        <span className="row">
          <strong className="clip">{name}</strong>
          <State alert={alert} />
          {!settings.experiment && <Badge>All experiments</Badge>}
        </span>
        <p className="mono muted prose">{alert.condition}</p>
        {alert.warning && <p className="danger prose">{alert.warning}.</p>}
        {reading.error && <p className="danger prose">{sentence(reading.error.message)}</p>}
        {(alert.firing || !!reading.data?.unpriced_calls) && !reading.error && reading.data?.note && (
          <p className="prose">{reading.data.note}</p>
        )}
      </td>
      <td className="numeric" data-title="Value now">
        {value === null ? (
          <span className="faint">No data</span>
        ) : (
          value !== undefined && formatValue(value, alert.unit)
        )}
      </td>
      <td className="muted" data-title="Last change">
        {alert.change_time ? <Time value={alert.change_time} /> : "Never fired"}
      </td>
      <td className="muted" data-title="Notifies">
        <Notifies alert={alert} />
      </td>
      <td>
        <span className="row tight end">
          <Button variant="quiet" icon={History} onClick={show("history")}>
            History
          </Button>
          {mayChange && (
            <Menu trigger={<IconButton label="More actions" icon={Ellipsis} />}>
              <MenuItem icon={Pencil} onSelect={show("edit")}>
                Edit
              </MenuItem>
              <MenuItem
                icon={settings.paused ? Play : Pause}
                onSelect={() => pause.mutate(!settings.paused, TOAST_ERRORS)}
              >
                {settings.paused ? "Resume" : "Pause"}
              </MenuItem>
              <MenuItem icon={Trash2} onSelect={show("delete")}>
                Delete
              </MenuItem>
            </Menu>
          )}
        </span>
      </td>
    </tr>
  );
}

function AlertsTable({ alerts }: { alerts: Alert[] }) {
  const mayCreate = useMayWrite();
  if (alerts.length === 0) {
    return (
      <Empty icon={Bell} title="No alerts yet">
        {mayCreate && "Create one to hear when errors, latency, cost or a score cross a threshold."}
      </Empty>
    );
  }
  return (
    <Table cards headings={["Alert", "Value now", "Last change", "Notifies", ""]} numeric={["Value now"]}>
      {alerts.map((alert) => (
        <AlertRow key={alert.alert_id} alert={alert} />
      ))}
    </Table>
  );
}

export function AlertsTab() {
  const [params, setParams] = useUrlState();
  const alerts = useAlerts();
  const dialog = params.get("dialog") ?? "";
  const chosen = alerts.data?.find((alert) => alert.alert_id === params.get("alert"));
  const [mayCreate, mayChange] = [useMayWrite(), useMayChange()];
  const AboutChosen = chosen && (dialog === "history" || mayChange(chosen)) && DIALOGS.get(dialog);
  const close = () => setParams({ dialog: null, alert: null });
  return (
    <>
      <div className="bar">
        <span className="grow muted">An alert watches a metric, and calls a webhook when it fires and recovers.</span>
        {mayCreate && (
          <Button variant="primary" icon={Plus} onClick={() => setParams({ dialog: "alert" })}>
            Create alert
          </Button>
        )}
      </div>
      {alerts.data && alerts.error && (
        <Problem error={{ message: `These states are not live. ${alerts.error.message}` }} />
      )}
      <Loaded query={alerts}>{(all) => <AlertsTable alerts={all} />}</Loaded>
      {dialog === "alert" && mayCreate && <AlertDialog onClose={close} />}
      {AboutChosen && <AboutChosen alert={chosen} onClose={close} />}
    </>
  );
}
