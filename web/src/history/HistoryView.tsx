import { useInfiniteQuery } from "@tanstack/react-query";
import { ArrowRight, Equal, Eye, History, RotateCcw, ShieldCheck, Tag } from "lucide-react";
import { useState } from "react";
import { useNavigate } from "react-router";
import { api, type Api } from "../api/client";
import { pathOf } from "../api/commits";
import { IMMUTABLE } from "../api/queries";
import { useDataset, useMayEdit } from "../datasets/DatasetPage";
import { ExportMenu } from "../datasets/ExportMenu";
import { exact } from "../json/exact";
import { JsonView } from "../json/JsonView";
import { Button, IconButton } from "../ui/controls";
import { useUrlState } from "../ui/hooks";
import { Empty, Loaded, ShowMore } from "../ui/states";
import { ChangeView, KindBadge } from "./ChangeView";
import { type Range, Timeline } from "./Timeline";
import { LabelsDialog, RestoreDialog, VerifyDialog } from "./versionDialogs";

const READERS_DIALOGS = new Map([["verify", VerifyDialog]]);
const EDITORS_DIALOGS = new Map([...READERS_DIALOGS, ["labels", LabelsDialog], ["restore", RestoreDialog]]);

/** A page can be empty and still have a next one, so this reads on to one that has changes. */
async function fetchChanges(
  dataset: Api["DatasetInfo"],
  { from, to }: Range,
  page: string,
): Promise<Api["ChangePage"]> {
  const query = { old: String(from), new: String(to), page, limit: 50 };
  const reply = await api.get("/datasets/{dataset_id}/diff", { path: pathOf(dataset), query });
  return reply.changes.length === 0 && reply.next_page ? fetchChanges(dataset, { from, to }, reply.next_page) : reply;
}

function Diff({ dataset, range }: { dataset: Api["DatasetInfo"]; range: Range }) {
  const [, setParams] = useUrlState();
  const diff = useInfiniteQuery({
    queryKey: ["diff", dataset.dataset_id, range],
    queryFn: ({ pageParam }) => fetchChanges(dataset, range, pageParam),
    initialPageParam: "",
    getNextPageParam: (page) => page.next_page,
    ...IMMUTABLE,
  });
  const card = (change: Api["Change"]) => {
    const record = change.after ?? change.before;
    return (
      <article key={change.dataset_record_id} className="change">
        <header className="row">
          <KindBadge kind={change.kind} />
          <span className="grow one-line">{record && <JsonView json={exact(record, "inputs")} brief />}</span>
          <IconButton
            label="Record history"
            icon={History}
            onClick={() => setParams({ record: change.dataset_record_id })}
          />
        </header>
        <ChangeView change={change} />
      </article>
    );
  };
  return (
    <Loaded query={diff}>
      {({ pages }) =>
        pages[0]?.changes.length ? (
          <section className="scrolls grow stack padded" aria-label="Differences">
            <div className="diff-head">
              <span>Field</span>
              <span>Version {range.from}</span>
              <span>Version {range.to}</span>
            </div>
            {pages.flatMap((page) => page.changes).map(card)}
            <ShowMore query={diff} />
          </section>
        ) : (
          <Empty icon={Equal} title="No differences">
            {dataset.version
              ? `Versions ${range.from} and ${range.to} hold the same records.`
              : "The first change to the records makes version 1."}
          </Empty>
        )
      }
    </Loaded>
  );
}

function VersionInput(props: { label: string; value: number; newest: number; onChange: (value: number) => void }) {
  // What is being typed, which on its way may be empty or out of range.
  const [typed, setTyped] = useState<string>();
  return (
    <input
      type="number"
      className="version-input"
      aria-label={props.label}
      min={0}
      max={props.newest}
      value={typed ?? props.value}
      onBlur={() => setTyped(undefined)}
      onChange={({ target }) => {
        setTyped(target.value);
        if (target.value && target.validity.valid) props.onChange(target.valueAsNumber);
      }}
    />
  );
}

export function HistoryView() {
  const dataset = useDataset();
  const [params, setParams] = useUrlState();
  const navigate = useNavigate();
  // Captures keep adding versions, which must not move the comparison from under the reader.
  const [newestAtFirst] = useState(dataset.version);
  const to = Number(params.get("to") ?? newestAtFirst);
  const range = { from: Number(params.get("from") ?? Math.max(to - 1, 0)), to };
  const versionInput = (label: string, end: keyof Range) => (
    <VersionInput
      label={label}
      value={range[end]}
      newest={dataset.version}
      onChange={(value) => setParams({ ...range, [end]: value }, { replace: true })}
    />
  );
  const mayEdit = useMayEdit(dataset);
  const OpenDialog = (mayEdit ? EDITORS_DIALOGS : READERS_DIALOGS).get(params.get("dialog") ?? "");
  return (
    <div className="split history">
      <Timeline dataset={dataset} range={range} onPick={setParams} />
      <div className="column grow">
        <div className="bar wraps">
          <span className="muted">Compare</span>
          {versionInput("From version", "from")}
          <ArrowRight className="muted" />
          {versionInput("To version", "to")}
          <span className="grow" />
          <div className="row tight icons-if-narrow">
            <Button variant="quiet" icon={Eye} onClick={() => void navigate(`..?version=${to}`)}>
              View v{to}
            </Button>
            {mayEdit && (
              <>
                <Button variant="quiet" icon={Tag} onClick={() => setParams({ dialog: "labels" })}>
                  Labels
                </Button>
                <Button
                  variant="quiet"
                  icon={RotateCcw}
                  disabled={to === dataset.version}
                  onClick={() => setParams({ dialog: "restore" })}
                >
                  Restore
                </Button>
              </>
            )}
            <ExportMenu dataset={dataset} version={to} />
            <Button variant="quiet" icon={ShieldCheck} onClick={() => setParams({ dialog: "verify" })}>
              Verify
            </Button>
          </div>
        </div>
        <Diff dataset={dataset} range={range} />
      </div>
      {OpenDialog && <OpenDialog dataset={dataset} version={to} onClose={() => setParams({ dialog: null })} />}
    </div>
  );
}
