// What the rows of capture rules and of scoring rules have in common.
import { Pause, Play } from "lucide-react";
import type { ReactNode } from "react";
import { TOAST_ERRORS, useAction } from "../api/queries";
import { Badge, Button } from "../ui/controls";
import { count, sentence } from "../ui/format";

interface RuleCellProps {
  name: string;
  settings: { filter?: string | null; experiment?: string | null };
  paused?: boolean;
  blocked?: string | null;
  /** Why traces were not captured or scored, and how many for each reason. */
  reasons?: Record<string, number>;
  children?: ReactNode;
}

export function RuleCell({ name, settings, paused, blocked, reasons = {}, children }: RuleCellProps) {
  return (
    <td className="rule">
      <span className="row wraps">
        <strong className="prose">{name}</strong>
        {blocked && <Badge tone="danger">Blocked</Badge>}
        {paused && <Badge tone="warning">Paused</Badge>}
        {!blocked && !paused && <Badge tone="success">Active</Badge>}
        {!settings.experiment && <Badge>All experiments</Badge>}
      </span>
      <p className="mono muted prose">{settings.filter ?? "Every trace"}</p>
      {blocked && <p className="danger prose">{sentence(blocked)}, so it skips every trace.</p>}
      {children}
      <ul className="hint prose">
        {Object.entries(reasons).map(([reason, number]) => (
          <li key={reason}>
            {count(number)} × {reason}
          </li>
        ))}
      </ul>
    </td>
  );
}

/** A cell for each key of `titles`. They are blank until the counts have loaded. */
export function CountCells<Key extends string>(props: {
  titles: Record<Key, string>;
  counts: Partial<Record<NoInfer<Key>, number>> | undefined;
}) {
  const { titles, counts } = props;
  return (Object.keys(titles) as Key[]).map((key) => (
    <td key={key} data-title={titles[key]} className={counts?.[key] ? "numeric" : "numeric faint"}>
      {counts && count(counts[key] ?? 0)}
    </td>
  ));
}

export function PauseButton({ paused, toggle }: { paused?: boolean; toggle: () => Promise<string | void> }) {
  const action = useAction(toggle);
  return (
    <Button
      variant="quiet"
      icon={paused ? Play : Pause}
      title={paused ? undefined : "A paused rule skips the traces that arrive"}
      disabled={action.isPending}
      onClick={() => action.mutate(undefined, TOAST_ERRORS)}
    >
      {paused ? "Resume" : "Pause"}
    </Button>
  );
}
