import { Database, Plus } from "lucide-react";
import { useRef, useState } from "react";
import { Navigate, Outlet, useNavigate, useParams } from "react-router";
import { useIdentity } from "../access/queries";
import type { Api } from "../api/client";
import { useDatasets } from "../api/queries";
import { useExperiment } from "../shell/ExperimentPage";
import { datasetUrl } from "../shell/links";
import { Button } from "../ui/controls";
import { useIsNarrow, useUrlState } from "../ui/hooks";
import { SplitPane } from "../ui/SplitPane";
import { Empty, Loaded, Loading } from "../ui/states";
import { CreateDatasetDialog } from "./CreateDatasetDialog";
import { DatasetList } from "./DatasetList";
import { DeleteDatasetDialog } from "./deletion";

export function DatasetsTab() {
  const experiment = useExperiment();
  const datasets = useDatasets({ experiment: experiment.name });
  const deleted = useDatasets({ experiment: experiment.name, deleted: true }).data ?? [];
  const mayCreate = useIdentity().data?.creates_datasets;
  const isOpen = useParams().datasetId !== undefined;
  const [params, setParams] = useUrlState();
  const [deleting, setDeleting] = useState<Api["DatasetInfo"]>();
  const created = useRef("");
  const navigate = useNavigate();
  const list = (
    <Loaded query={datasets}>{(all) => <DatasetList live={all} deleted={deleted} onDelete={setDeleting} />}</Loaded>
  );
  return (
    <SplitPane name="dataset list" list={list} ifNarrow={isOpen ? "detail" : "list"}>
      <Outlet />
      {deleting && <DeleteDatasetDialog dataset={deleting} onClose={() => setDeleting(undefined)} />}
      {params.get("dialog") === "create" && mayCreate && (
        <CreateDatasetDialog
          onCreated={(id) => (created.current = id)}
          onDone={() => {
            setParams({ dialog: null }, { replace: true });
            void navigate(datasetUrl(experiment, created.current));
          }}
          onClose={() => setParams({ dialog: null })}
        />
      )}
    </SplitPane>
  );
}

export function FirstDataset() {
  const datasets = useDatasets({ experiment: useExperiment().name });
  const [params, setParams] = useUrlState();
  const first = datasets.data?.[0];
  const mayCreate = useIdentity().data?.creates_datasets;
  // On a phone this address is the list's own page.
  if (useIsNarrow()) return null;
  if (!datasets.data) return !datasets.error && <Loading />;
  if (first && !params.has("dialog"))
    return <Navigate to={{ pathname: first.dataset_id, search: `${params}` }} replace />;
  const create = mayCreate && (
    <Button variant="primary" icon={Plus} onClick={() => setParams({ dialog: "create" })}>
      Create a dataset
    </Button>
  );
  return (
    !first && (
      <Empty icon={Database} title="No datasets yet" actions={create}>
        A dataset holds the inputs that you test your app with, and what you expect of it. Every change is kept.
      </Empty>
    )
  );
}
