import { useVirtualizer } from "@tanstack/react-virtual";
import { ArrowDownUp, Plus, Trash2 } from "lucide-react";
import { useRef, useState } from "react";
import { NavLink } from "react-router";
import { useIdentity } from "../access/queries";
import type { Api } from "../api/client";
import { useExperiment } from "../shell/ExperimentPage";
import { datasetUrl } from "../shell/links";
import { Button, IconButton, SearchBox, Time } from "../ui/controls";
import { count, plural } from "../ui/format";
import { useUrlState } from "../ui/hooks";
import { Menu, MenuChoices } from "../ui/Menu";
import { useMayDelete } from "./deletion";

type Dataset = Api["DatasetInfo"];

const ORDERS = { updated: "Last updated", created: "Newest", name: "Name", records: "Most records" };
const COMPARE: Record<keyof typeof ORDERS, (a: Dataset, b: Dataset) => number> = {
  updated: (a, b) => Date.parse(b.last_update_time) - Date.parse(a.last_update_time),
  created: (a, b) => Date.parse(b.create_time) - Date.parse(a.create_time),
  name: (a, b) => a.name.localeCompare(b.name, undefined, { numeric: true }),
  records: (a, b) => b.records - a.records,
};

/** The name with its namespace played down, since the table name is what tells datasets apart. */
export function DatasetName({ dataset: { name, namespace } }: { dataset: Dataset }) {
  const prefix = name.startsWith(`${namespace}.`) ? `${namespace}.` : "";
  return (
    <span className="dataset-name" title={name}>
      <span className="clip muted">{prefix}</span>
      <span className="clip">{name.slice(prefix.length)}</span>
    </span>
  );
}

function DeleteButton({ dataset, onClick }: { dataset: Dataset; onClick: () => void }) {
  return useMayDelete(dataset) && <IconButton label={`Delete ${dataset.name}`} icon={Trash2} onClick={onClick} />;
}

interface ListProps {
  live: Dataset[];
  deleted: Dataset[];
  onDelete: (dataset: Dataset) => void;
}

export function DatasetList({ live, deleted, onDelete }: ListProps) {
  const experiment = useExperiment();
  const [, setParams] = useUrlState();
  const mayCreate = useIdentity().data?.creates_datasets;
  const [showsDeleted, setShowsDeleted] = useState(false);
  if (showsDeleted && deleted.length === 0) setShowsDeleted(false);
  const datasets = showsDeleted ? deleted : live;
  const [search, setSearch] = useState("");
  const [order, setOrder] = useState<keyof typeof ORDERS>("updated");
  const matches = ({ name }: Dataset) => name.toLowerCase().includes(search.toLowerCase());
  const shown = datasets.filter(matches).sort(COMPARE[order]);
  const scroller = useRef<HTMLDivElement>(null);
  const rows = useVirtualizer({
    count: shown.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => 52,
    overscan: 10,
  });
  return (
    <>
      <div className="bar">
        <span className="grow muted clip">
          {showsDeleted ? `${count(deleted.length)} deleted` : plural(live.length, "dataset")}
        </span>
        {mayCreate && (
          <Button icon={Plus} onClick={() => setParams({ dialog: "create" })}>
            Create dataset
          </Button>
        )}
      </div>
      <div className="bar">
        <SearchBox label="Search by name" value={search} onChange={setSearch} />
        <Menu trigger={<IconButton label="Sort datasets" icon={ArrowDownUp} />}>
          <MenuChoices choices={ORDERS} value={order} onChange={setOrder} />
        </Menu>
      </div>
      <div ref={scroller} className="grow scrolls dataset-list">
        {search && shown.length === 0 && (
          <p className="hint">
            No {showsDeleted && "deleted "}dataset has “{search}” in its name.
          </p>
        )}
        <ul style={{ height: rows.getTotalSize() }}>
          {rows.getVirtualItems().map(({ index, start }) => {
            const dataset = shown[index]!;
            return (
              <li key={dataset.dataset_id} style={{ top: start }}>
                <NavLink to={datasetUrl(experiment, dataset.dataset_id)}>
                  <DatasetName dataset={dataset} />
                  <span className="hint clip">
                    {plural(dataset.records, "record")} · {dataset.deleted && "deleted "}
                    <Time value={dataset.last_update_time} />
                  </span>
                </NavLink>
                <DeleteButton dataset={dataset} onClick={() => onDelete(dataset)} />
              </li>
            );
          })}
        </ul>
      </div>
      {deleted.length > 0 && (
        <Button
          variant="quiet"
          className="deleted-datasets"
          icon={Trash2}
          aria-pressed={showsDeleted}
          onClick={() => setShowsDeleted(!showsDeleted)}
        >
          Deleted ({count(deleted.filter(matches).length)})
        </Button>
      )}
    </>
  );
}
