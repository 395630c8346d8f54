import { History } from "lucide-react";
import type { ReactNode } from "react";
import type { Api } from "../api/client";
import { exact } from "../json/exact";
import { Badge, IconButton, Time } from "../ui/controls";
import type { Column } from "../ui/Grid";
import { type Drafts, EDITABLE, type Editable, type Row, textsOf } from "./drafts";
import { EditableCell } from "./EditableCell";
import { ReadOnlyCell } from "./RecordPanel";
import { Source } from "./Source";
import { ReadOnlyTags, TagsCell } from "./TagsCell";

const RARELY_NEEDED = ["outputs", "dataset_record_id", "create_time", "created_by", "last_updated_by"];

/** On a laptop the time gives way to the question. */
export const HIDDEN_AT_FIRST = innerWidth < 1400 ? [...RARELY_NEEDED, "last_update_time"] : RARELY_NEEDED;

function stored(id: string, title: string, width: number, show: (record: Api["Record"]) => ReactNode): Column<Row> {
  return { id, title, width, sortable: true, cell: ({ record }) => record && show(record) };
}

const muted = (content: ReactNode) => <span className="clip muted">{content}</span>;

/** Each id is also the field that the server sorts by. Without `drafts` the cells are read-only. */
export function recordColumns(drafts: Drafts | undefined): Column<Row>[] {
  const editable = (field: Editable, width: number, grow: number): Column<Row> => ({
    id: field,
    title: EDITABLE[field],
    width,
    grow,
    sortable: true,
    cell: ({ draft, record }) => {
      if (field === "tags")
        return drafts ? <TagsCell draft={draft} drafts={drafts} /> : <ReadOnlyTags json={draft.base.tags} />;
      const outputs = record && exact(record, "outputs");
      if (!drafts) return <ReadOnlyCell field={field} texts={{ ...draft.base, outputs }} />;
      return <EditableCell draft={draft} field={field} drafts={drafts} outputs={outputs} />;
    },
  });
  return [
    editable("inputs", 230, 5),
    editable("expectations", 200, 4),
    stored("outputs", "Outputs", 280, (record) => (
      <ReadOnlyCell field="outputs" texts={{ ...textsOf(record), outputs: exact(record, "outputs") }} />
    )),
    editable("tags", 140, 2),
    {
      id: "source",
      title: "Source",
      width: 128,
      sortable: true,
      cell: ({ record, draft }) =>
        record ? <Source source={record.source} /> : draft.isNew && <Badge tone="accent">New</Badge>,
    },
    stored("dataset_record_id", "Record ID", 290, (record) => (
      <span className="mono clip">{record.dataset_record_id}</span>
    )),
    stored("create_time", "Created", 100, (record) => muted(<Time value={record.create_time} />)),
    stored("created_by", "Created by", 130, (record) => muted(record.created_by)),
    stored("last_update_time", "Updated", 96, (record) => muted(<Time value={record.last_update_time} />)),
    stored("last_updated_by", "Updated by", 130, (record) => muted(record.last_updated_by)),
  ];
}

export const historyColumn = (open: (recordId: string) => void): Column<Row> => ({
  id: "history",
  title: "",
  width: 40,
  pinned: true,
  cell: ({ draft }) =>
    !draft.isNew && (
      <IconButton className="on-hover" label="Record history" icon={History} onClick={() => open(draft.id)} />
    ),
});
