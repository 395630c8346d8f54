import { Database } from "lucide-react";
import { Link, useParams } from "react-router";
import type { Api } from "../api/client";
import { useDatasets, useExperiments } from "../api/queries";
import { datasetUrl } from "../shell/links";
import { Badge, Time } from "../ui/controls";
import { count } from "../ui/format";
import { Empty, Loaded } from "../ui/states";
import { Table } from "../ui/Table";

function DatasetRow({ dataset }: { dataset: Api["DatasetInfo"] }) {
  const experiments = useExperiments().data ?? [];
  const home = experiments.find(({ name }) => dataset.experiments.includes(name)) ?? experiments[0];
  return (
    <tr>
      <td>
        {home ? <Link to={datasetUrl(home, dataset.dataset_id)}>{dataset.name}</Link> : dataset.name}{" "}
        {dataset.deleted && <Badge tone="warning">Deleted</Badge>}
      </td>
      <td>{dataset.experiments.join(", ")}</td>
      <td className="numeric">{count(dataset.records)}</td>
      <td className="muted">
        <Time value={dataset.last_update_time} /> by {dataset.last_updated_by}
      </td>
    </tr>
  );
}

export function NamespacePage() {
  const { namespace } = useParams();
  const deleted = useDatasets({ namespace, deleted: true }).data ?? [];
  return (
    <>
      <title>{`${namespace} · evalog`}</title>
      <header className="bar page-head">
        <h1 className="clip">{namespace}</h1>
        <Badge>Namespace</Badge>
      </header>
      <Loaded query={useDatasets({ namespace })}>
        {(datasets) =>
          datasets.length + deleted.length === 0 ? (
            <Empty icon={Database} title="No datasets in this namespace" />
          ) : (
            <Table headings={["Dataset", "Experiments", "Records", "Last updated"]} numeric={["Records"]}>
              {[...datasets, ...deleted].map((dataset) => (
                <DatasetRow key={`${dataset.dataset_id} ${dataset.deleted}`} dataset={dataset} />
              ))}
            </Table>
          )
        }
      </Loaded>
    </>
  );
}
