import { useQuery } from "@tanstack/react-query";
import { Info, Play, Split, Trash2 } from "lucide-react";
import { NavLink, Outlet, useOutletContext, useParams } from "react-router";
import { useMay } from "../access/queries";
import { api, type Api } from "../api/client";
import { pathOf } from "../api/commits";
import { POLL_MS, TOAST_ERRORS, useAction } from "../api/queries";
import { RecordHistoryDialog } from "../history/RecordHistoryDialog";
import { Badge, Button } from "../ui/controls";
import { useUrlState } from "../ui/hooks";
import { Empty, Loaded } from "../ui/states";
import { DatasetName } from "./DatasetList";
import { DeleteDatasetDialog, DetailsDialog } from "./DetailsDialog";
import { EvaluateDialog } from "./EvaluateDialog";
import { ImportDialog } from "./FileUpload";
import { SplitsDialog } from "./SplitsDialog";

/** The open dataset, at its newest version. */
export const useDataset = () => useOutletContext<Api["DatasetInfo"]>();

function Deleted({ dataset }: { dataset: Api["DatasetInfo"] }) {
  const undelete = useAction(async () => {
    await api.post("/datasets/{dataset_id}/undelete", { path: pathOf(dataset), body: {} });
  });
  const undo = <Button onClick={() => undelete.mutate(undefined, TOAST_ERRORS)}>Bring it back</Button>;
  return (
    <Empty icon={Trash2} title={`${dataset.name} was deleted`} actions={undo}>
      Its records and history are kept, so runs that used it can still be audited.
    </Empty>
  );
}

function Opened({ dataset }: { dataset: Api["DatasetInfo"] }) {
  const [params, setParams] = useUrlState();
  const may = useMay({ namespace: dataset.namespace });
  const recordId = params.get("record");
  return (
    <>
      <header className="bar wraps">
        <h2>
          <DatasetName dataset={dataset} />
        </h2>
        <Badge>v{dataset.version}</Badge>
        {!may("write") && <Badge tone="warning">Read-only for you</Badge>}
        <nav className="segmented" aria-label="Dataset">
          <NavLink to="." end>
            Records
          </NavLink>
          <NavLink to="history">History</NavLink>
        </nav>
        <span className="grow" />
        <Button variant="quiet" icon={Split} onClick={() => setParams({ dialog: "splits" })}>
          Splits
        </Button>
        <Button variant="quiet" icon={Info} onClick={() => setParams({ dialog: "details" })}>
          Show details
        </Button>
        <Button icon={Play} onClick={() => setParams({ dialog: "evaluate" })}>
          Run an evaluation
        </Button>
      </header>
      <Outlet context={dataset} />
      {recordId && <RecordHistoryDialog dataset={dataset} recordId={recordId} />}
    </>
  );
}

const DIALOGS = new Map([
  ["details", DetailsDialog],
  ["delete", DeleteDatasetDialog],
  ["evaluate", EvaluateDialog],
  ["import", ImportDialog],
  ["splits", SplitsDialog],
]);

export function DatasetPage() {
  const dataset_id = useParams().datasetId ?? "";
  const [params, setParams] = useUrlState();
  const query = useQuery({
    queryKey: ["dataset", dataset_id],
    queryFn: () => api.get("/datasets/{dataset_id}", { path: { dataset_id } }),
    refetchInterval: ({ state }) => state.data && POLL_MS,
  });
  const OpenDialog = DIALOGS.get(params.get("dialog") ?? "");
  return (
    <Loaded key={dataset_id} query={query}>
      {(dataset) => (
        <>
          {dataset.deleted ? <Deleted dataset={dataset} /> : <Opened dataset={dataset} />}
          {OpenDialog && <OpenDialog dataset={dataset} onClose={() => setParams({ dialog: null })} />}
        </>
      )}
    </Loaded>
  );
}
