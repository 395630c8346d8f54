import { useQuery } from "@tanstack/react-query";
import { CircleDashed, Columns3, Lock, Plus, SearchX, Table2, Trash2, Upload } from "lucide-react";
import { useState } from "react";
import { api, type Api } from "../api/client";
import { pathOf } from "../api/commits";
import { useDataset, useMayEdit } from "../datasets/DatasetPage";
import { ExportMenu } from "../datasets/ExportMenu";
import { Button, SearchBox } from "../ui/controls";
import { count, plural } from "../ui/format";
import { Grid } from "../ui/Grid";
import { useDebounced, useIsNarrow, useUrlState } from "../ui/hooks";
import { Menu, MenuCheck } from "../ui/Menu";
import { useSelection } from "../ui/selection";
import { Empty, Loaded, Problem } from "../ui/states";
import { useStored } from "../ui/stored";
import { HIDDEN_AT_FIRST, historyColumn, recordColumns } from "./columns";
import { DeleteRecordsDialog } from "./DeleteRecordsDialog";
import { EDITABLE, newDraft, type Row, useDrafts } from "./drafts";
import { SaveBar } from "./SaveBar";
import { useRecords } from "./useRecords";

const ROW_HEIGHT = 72;
const CARD_HEIGHT = 156;
const NEEDS_GROUND_TRUTH = "has_ground_truth = false";

const idOf = (row: Row) => row.draft.id;

function RecordsTable({ dataset, readOnly }: { dataset: Api["DatasetInfo"]; readOnly?: boolean }) {
  const [params, setParams] = useUrlState();
  const search = useDebounced(params.get("q") ?? "", 200);
  const sort = params.get("sort") ?? "";
  const needsTruth = params.has("needs");
  const view = { search, sort, filter: needsTruth ? NEEDS_GROUND_TRUTH : "" };
  const records = useRecords(dataset, view);
  const isNarrow = useIsNarrow();
  const drafts = useDrafts(dataset.dataset_id);
  const selection = useSelection(idOf, `${needsTruth} ${search}`);
  const [hidden, setHidden] = useStored("hidden columns", HIDDEN_AT_FIRST);
  const [deleting, setDeleting] = useState(false);
  const [reviewing, setReviewing] = useState(false);
  const [additions, setAdditions] = useState(0);

  const pending = readOnly ? [] : drafts.all;
  if (reviewing && pending.length === 0) setReviewing(false);
  const onTop = reviewing ? pending : pending.filter((draft) => draft.isNew);
  const rowAt = (index: number): Row | undefined => {
    if (onTop[index]) return { draft: onTop[index] };
    const row = records.rowAt(index - onTop.length);
    const draft = row && pending.find(({ id, isNew }) => id === row.draft.id && !isNew);
    // Until the new version has loaded, a row that was just saved would show its old values.
    return row && !readOnly ? { ...row, draft: draft ?? drafts.caughtUp(row.draft) } : row;
  };
  const addRecord = () => {
    drafts.update((all) => [newDraft(dataset.version, records.sample?.draft.base), ...all]);
    setAdditions(additions + 1);
  };
  const columns = recordColumns(readOnly ? undefined : drafts);
  const toggle = (id: string) =>
    setHidden(hidden.includes(id) ? hidden.filter((each) => each !== id) : [...hidden, id]);
  const empty = records.narrowed ? (
    <Empty icon={SearchX} title={search ? "No records match" : "Every record has ground truth"} />
  ) : (
    <Empty icon={Table2} title="No records yet">
      {!readOnly && "Add a record, import a file, or pick traces in the Traces tab."}
    </Empty>
  );

  return (
    <>
      <div className="bar wraps records-bar icons-if-narrow">
        <SearchBox
          label="Search records"
          shortcut="/"
          value={params.get("q") ?? ""}
          onChange={(q) => setParams({ q }, { replace: true })}
        />
        <Button
          variant="quiet"
          icon={CircleDashed}
          aria-pressed={needsTruth}
          onClick={() => setParams({ needs: needsTruth ? null : "truth" })}
        >
          Needs ground truth
        </Button>
        {!isNarrow && (
          <Menu
            trigger={
              <Button variant="quiet" icon={Columns3}>
                Columns
              </Button>
            }
          >
            {columns.map(({ id, title }) => (
              <MenuCheck key={id} stayOpen checked={!hidden.includes(id)} onSelect={() => toggle(id)}>
                {title}
              </MenuCheck>
            ))}
          </Menu>
        )}
        <span className="grow" />
        {selection.rows.size > 0 ? (
          <Button variant="danger" icon={Trash2} onClick={() => setDeleting(true)}>
            Delete ({selection.rows.size})
          </Button>
        ) : (
          <ExportMenu
            dataset={dataset}
            version={dataset.version}
            view={{ ...view, matches: records.stale ? undefined : records.total }}
            unsaved={pending.length}
          />
        )}
        {!readOnly && (
          <>
            <Button variant="quiet" icon={Upload} onClick={() => setParams({ dialog: "import" })}>
              Import
            </Button>
            <Button variant="primary" icon={Plus} onClick={addRecord}>
              Add record
            </Button>
          </>
        )}
      </div>
      <Problem error={records.failed?.error} />
      {readOnly && drafts.all.length > 0 && !params.has("version") && (
        <p className="notice warning">
          This tab keeps your unsaved edits to {plural(drafts.all.length, "record")}, for when you can change this
          dataset again.
        </p>
      )}
      <Grid
        // Each of these sends the view back to the top.
        key={[search, sort, needsTruth, reviewing, additions].join()}
        label="Records"
        columns={[
          ...columns.filter(({ id }) => (isNarrow ? id in EDITABLE : !hidden.includes(id))),
          historyColumn((record) => setParams({ record })),
        ]}
        count={onTop.length + (reviewing ? 0 : records.total)}
        rowHeight={isNarrow ? CARD_HEIGHT : ROW_HEIGHT}
        cards={isNarrow}
        rowAt={rowAt}
        idOf={idOf}
        onWindow={(first) => records.scrolledTo(first - onTop.length)}
        selection={readOnly ? undefined : selection}
        sort={sort}
        onSort={(next) => setParams({ sort: next })}
        empty={empty}
      />
      <footer className="bar status" role="status" aria-busy={records.stale}>
        {records.narrowed && `${count(records.total)} of `}
        {plural(dataset.records, "record")}
        {needsTruth && ", with no ground truth"}
        {records.failed && (
          <Button variant="quiet" onClick={() => void records.failed?.refetch()}>
            Try again
          </Button>
        )}
      </footer>
      {pending.length > 0 && (
        <SaveBar dataset={dataset} drafts={drafts} reviewing={reviewing} onReview={setReviewing} />
      )}
      {deleting && <DeleteRecordsDialog selection={selection} drafts={drafts} onClose={() => setDeleting(false)} />}
    </>
  );
}

function PastVersion({ version }: { version: string }) {
  const newest = useDataset();
  const [, setParams] = useUrlState();
  const query = useQuery({
    queryKey: ["dataset", newest.dataset_id, version],
    queryFn: () => api.get("/datasets/{dataset_id}", { path: pathOf(newest), query: { version } }),
  });
  return (
    <>
      <div className="bar accent">
        <Lock />
        <span className="grow">Version {query.data?.version ?? version} is read-only.</span>
        <Button onClick={() => setParams({ version: null })}>Go to the newest</Button>
      </div>
      <Loaded query={query}>{(dataset) => <RecordsTable dataset={dataset} readOnly />}</Loaded>
    </>
  );
}

export function RecordsView() {
  const dataset = useDataset();
  const version = useUrlState()[0].get("version");
  const mayEdit = useMayEdit(dataset);
  return version ? <PastVersion version={version} /> : <RecordsTable dataset={dataset} readOnly={!mayEdit} />;
}
