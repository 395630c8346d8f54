import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { useMay } from "../access/queries";
import { api, type Api } from "../api/client";
import { pathOf, settled } from "../api/commits";
import { bind, Field } from "../ui/controls";
import { Dialog, FormDialog } from "../ui/Dialog";
import { count, plural } from "../ui/format";
import { Loaded } from "../ui/states";
import { Table } from "../ui/Table";
import type { DatasetDialogProps } from "./DetailsDialog";
import { fractionsOf, SharesEditor, sharesProblem, USUAL_SHARES } from "./Shares";

function Counts({ counts }: { counts: Api["SplitCounts"] }) {
  const sizes = Object.entries(counts.records);
  const total = sizes.reduce((sum, [, size]) => sum + size, counts.unassigned);
  const cells = (size: number) => (
    <>
      <td className="numeric">{count(size)}</td>
      <td className="numeric">{((100 * size) / total).toFixed(1)}%</td>
    </>
  );
  if (total === 0) return <p className="muted">The dataset has no records yet.</p>;
  return (
    <>
      <Table headings={["Split", "Records", "Share"]} numeric={["Records", "Share"]}>
        {sizes.map(([name, size]) => (
          <tr key={name}>
            <td>{name}</td>
            {cells(size)}
          </tr>
        ))}
        {counts.unassigned > 0 && (
          <tr>
            <td className="muted">No split</td>
            {cells(counts.unassigned)}
          </tr>
        )}
      </Table>
      {counts.divided_groups > 0 && (
        <p className="bar warning" role="note">
          {plural(counts.divided_groups, "conversation")} with records in more than one split can leak answers from one
          to the other.
        </p>
      )}
    </>
  );
}

/** Shows how the records are split, and gives a split to those that have none. */
export function SplitsDialog({ dataset, onClose }: DatasetDialogProps) {
  const may = useMay({ namespace: dataset.namespace });
  const [shares, setShares] = useState(USUAL_SHARES);
  const [groupBy, setGroupBy] = useState("tags.session_id");
  const path = pathOf(dataset);
  const countsAt = (version: number) =>
    api.get("/datasets/{dataset_id}/splits", { path, query: { version: String(version) } });
  const query = useQuery({
    queryKey: ["splits", dataset.dataset_id, dataset.version],
    queryFn: () => countsAt(dataset.version),
    placeholderData: (previous) => previous,
  });
  const counts = <Loaded query={query}>{(loaded) => <Counts counts={loaded} />}</Loaded>;
  const assign = async () => {
    const body = { shares: fractionsOf(shares), group_by: groupBy.trim() };
    const version = await settled(dataset.dataset_id, api.post("/datasets/{dataset_id}/splits", { path, body }));
    if (!version.updated) return "Every record has a split already";
    const empty = Object.fromEntries(Object.keys(body.shares).map((name) => [name, 0]));
    const sizes = Object.entries({ ...empty, ...(await countsAt(version.number)).records });
    return `Saved version ${version.number}: ${sizes.map(([name, size]) => `${count(size)} in ${name}`).join(", ")}`;
  };
  const unassigned = query.data?.unassigned ?? 0;
  if (!may("write") || dataset.deleted || unassigned === 0) {
    return (
      <Dialog title="Splits" onClose={onClose}>
        <div className="dialog-body">
          {counts}
          <p className="hint">A record's split is its tag “split”.</p>
        </div>
      </Dialog>
    );
  }
  return (
    <FormDialog
      title="Splits"
      submitLabel={`Assign ${plural(unassigned, "record")}`}
      disabled={sharesProblem(shares) !== null}
      onSubmit={assign}
      onClose={onClose}
    >
      {counts}
      <SharesEditor shares={shares} onChange={setShares} />
      <Field label="Keep together by" hint="Records with one value here get one split. This tag names a conversation.">
        <input required className="mono" {...bind(groupBy, setGroupBy)} />
      </Field>
      <p className="hint">
        Records that have a split keep it. The others are drawn one by one, so the shares hold only roughly.
      </p>
    </FormDialog>
  );
}
