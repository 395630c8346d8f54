import { useQuery } from "@tanstack/react-query";
import { ChevronLeft, Info, Play, Split } from "lucide-react";
import { Link, NavLink, Outlet, useOutletContext, useParams } from "react-router";
import { useMay, useRights } from "../access/queries";
import { api, type Api } from "../api/client";
import { POLL_MS } from "../api/queries";
import { RecordHistoryDialog } from "../history/RecordHistoryDialog";
import { Badge, Button } from "../ui/controls";
import { useUrlState } from "../ui/hooks";
import { Loaded } from "../ui/states";
import { DatasetName } from "./DatasetList";
import { DeleteDatasetDialog, DeletedBar, useMayDelete } from "./deletion";
import { DetailsDialog } from "./DetailsDialog";
import { EvaluateDialog } from "./EvaluateDialog";
import { ImportDialog } from "./FileUpload";
import { SplitsDialog } from "./SplitsDialog";

/** The open dataset, at its newest version. */
export const useDataset = () => useOutletContext<Api["DatasetInfo"]>();

/** Whether the person may change the dataset's records and labels. */
export const useMayEdit = (dataset: Api["DatasetInfo"]) => useMay(dataset)("write") && !dataset.deleted;

function Opened({ dataset }: { dataset: Api["DatasetInfo"] }) {
  const [params, setParams] = useUrlState();
  const may = useMay({ namespace: dataset.namespace });
  const mayEvaluate = useRights().experimentsWith("write").length > 0 && !dataset.deleted;
  const recordId = params.get("record");
  return (
    <>
      <header className="bar wraps dataset-head icons-if-narrow">
        <Link to=".." className="button quiet icon if-narrow" aria-label="All datasets">
          <ChevronLeft />
        </Link>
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
        {mayEvaluate && (
          <Button icon={Play} onClick={() => setParams({ dialog: "evaluate" })}>
            Run an evaluation
          </Button>
        )}
      </header>
      {dataset.deleted && <DeletedBar dataset={dataset} />}
      <Outlet context={dataset} />
      {recordId && <RecordHistoryDialog dataset={dataset} recordId={recordId} />}
    </>
  );
}

function OpenDialog({ dataset }: { dataset: Api["DatasetInfo"] }) {
  const [params, setParams] = useUrlState();
  const offered = new Map([
    ["details", DetailsDialog],
    ["delete", useMayDelete(dataset) && DeleteDatasetDialog],
    ["evaluate", EvaluateDialog],
    ["splits", SplitsDialog],
    ["import", useMayEdit(dataset) && ImportDialog],
  ]);
  const Chosen = offered.get(params.get("dialog") ?? "");
  return Chosen && <Chosen dataset={dataset} onClose={() => setParams({ dialog: null })} />;
}

export function DatasetPage() {
  const dataset_id = useParams().datasetId ?? "";
  const query = useQuery({
    queryKey: ["dataset", dataset_id],
    queryFn: () => api.get("/datasets/{dataset_id}", { path: { dataset_id } }),
    refetchInterval: ({ state }) => state.data && POLL_MS,
  });
  return (
    <Loaded key={dataset_id} query={query}>
      {(dataset) => (
        <>
          <Opened dataset={dataset} />
          <OpenDialog dataset={dataset} />
        </>
      )}
    </Loaded>
  );
}
