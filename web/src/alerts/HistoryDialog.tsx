import { useQuery } from "@tanstack/react-query";
import { Bell } from "lucide-react";
import { api, type Api } from "../api/client";
import { POLL_MS } from "../api/queries";
import { formatValue } from "../dashboard/values";
import { Badge } from "../ui/controls";
import { Dialog } from "../ui/Dialog";
import { moment } from "../ui/format";
import { Empty, Loaded } from "../ui/states";
import { Table } from "../ui/Table";
import { Delivery } from "./Delivery";

function ChangeRow({ change }: { change: Api["AlertChange"] }) {
  const { attempts, delivery, error } = change;
  return (
    <tr>
      <td>
        <time dateTime={change.time}>{moment(change.time)}</time>
      </td>
      <td>
        {change.state === "firing" ? <Badge tone="danger">Fired</Badge> : <Badge tone="success">Recovered</Badge>}
      </td>
      <td className="numeric" data-title="Value">
        {formatValue(change.value, change.unit)}
      </td>
      <td className="muted prose">
        <p className="mono">{change.condition}</p>
        {change.note && <p>{change.note}</p>}
      </td>
      <td>
        {delivery === "none" ? (
          <span className="faint">No webhook</span>
        ) : (
          <Delivery delivery={delivery} error={error} attempts={attempts} />
        )}
      </td>
    </tr>
  );
}

export function HistoryDialog({
  alert: { alert_id, name },
  onClose,
}: {
  alert: Api["AlertInfo"];
  onClose: () => void;
}) {
  const history = useQuery({
    queryKey: ["alert history", alert_id],
    queryFn: () => api.get("/alerts/{alert_id}/history", { path: { alert_id } }),
    refetchInterval: POLL_MS,
  });
  return (
    <Dialog title={`History of ${name}`} size="large" onClose={onClose}>
      <Loaded query={history}>
        {(changes) =>
          changes.length === 0 ? (
            <Empty icon={Bell} title="It has never fired" />
          ) : (
            <Table cards headings={["Time", "Change", "Value", "Condition", "Notification"]} numeric={["Value"]}>
              {changes.map((change) => (
                <ChangeRow key={change.number} change={change} />
              ))}
            </Table>
          )
        }
      </Loaded>
    </Dialog>
  );
}
