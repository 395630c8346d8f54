import { useInfiniteQuery } from "@tanstack/react-query";
import { ChevronDown, ChevronRight } from "lucide-react";
import { type ReactNode, useState } from "react";
import { api, type Api } from "../api/client";
import { pathOf } from "../api/commits";
import { Badge, Button, Time } from "../ui/controls";
import { count } from "../ui/format";
import { Loaded, ShowMore } from "../ui/states";

type Entry = Api["LogEntry"];
export type Range = { from: number; to: number };

interface TimelineProps {
  dataset: Api["DatasetInfo"];
  range: Range;
  onPick: (range: Range) => void;
}

export function Actor({ actor, actor_verified }: Pick<Entry, "actor" | "actor_verified">) {
  if (actor_verified) return actor;
  return (
    <span className="unverified" title="Unverified: the client gave this name">
      {actor}
    </span>
  );
}

function describe({ action, detail, target, version }: Entry): string {
  if (version?.rule) return `Captured by ${version.rule}`;
  return {
    create: "Created the dataset",
    edit: "Edited records",
    restore: `Restored version ${target}`,
    label: typeof target === "number" ? `Labelled version ${target} “${detail}”` : `Removed the label “${detail}”`,
    schema: "Changed the JSON Schemas",
    describe: "Changed the details",
    delete: "Deleted the dataset",
    undelete: "Brought the dataset back",
    erase: "Erased content from every version",
  }[action];
}

/** Runs of consecutive captures, and every other entry by itself. */
function grouped(entries: Entry[]): [Entry, ...Entry[]][] {
  const groups: [Entry, ...Entry[]][] = [];
  for (const entry of entries) {
    const last = groups.at(-1);
    if (entry.version?.rule && last?.[0].version?.rule) last.push(entry);
    else groups.push([entry]);
  }
  return groups;
}

function Versions(props: TimelineProps & { entries: [Entry, ...Entry[]]; children?: ReactNode }) {
  const [newest] = props.entries;
  const versions = props.entries.flatMap((entry) => entry.version ?? []);
  const to = versions[0]?.number ?? 0;
  const from = to - versions.length;
  const several = versions.length > 1;
  const rules = [...new Set(versions.map((version) => version.rule))].join(", ");
  const labels = Object.entries(props.dataset.labels).filter(([, number]) => number > from && number <= to);
  const total = (kind: "added" | "updated" | "removed", sign: string, tone: string) => {
    const sum = versions.reduce((sum, version) => sum + version[kind], 0);
    return sum > 0 && <span className={tone} title={`${sum} ${kind}`}>{`${sign}${count(sum)}`}</span>;
  };
  return (
    <li className="version">
      <button
        type="button"
        aria-current={props.range.from === from && props.range.to === to}
        onClick={() => props.onPick({ from, to })}
      >
        <span className="row">
          <strong>{several ? `v${from + 1}–v${to}` : `v${to}`}</strong>
          <span className="clip grow">
            {several ? `${versions.length} captures by ${rules}` : newest.message || describe(newest)}
          </span>
        </span>
        {labels.length > 0 && (
          <span className="row wraps labels">
            {labels.map(([label]) => (
              <Badge key={label} tone="accent" title={label}>
                {label}
              </Badge>
            ))}
          </span>
        )}
        <span className="row hint">
          <span className="clip grow">
            <Actor {...newest} /> · <Time value={newest.time} /> · {newest.version?.origin}
          </span>
          {total("added", "+", "success")}
          {total("updated", "±", "accent")}
          {total("removed", "−", "danger")}
        </span>
      </button>
      {props.children}
    </li>
  );
}

function Group(props: TimelineProps & { entries: [Entry, ...Entry[]] }) {
  const [open, setOpen] = useState(false);
  const [entry] = props.entries;
  if (!entry.version) {
    return (
      <li className="note hint">
        <p>{describe(entry)}</p>
        <Actor {...entry} /> · <Time value={entry.time} />
      </li>
    );
  }
  return (
    <Versions {...props}>
      {props.entries.length > 1 && (
        <Button
          variant="quiet"
          icon={open ? ChevronDown : ChevronRight}
          aria-expanded={open}
          onClick={() => setOpen(!open)}
        >
          Each capture
        </Button>
      )}
      {open && (
        <ol>
          {props.entries.map((each) => (
            <Versions key={each.version?.number} {...props} entries={[each]} />
          ))}
        </ol>
      )}
    </Versions>
  );
}

export function Timeline(props: TimelineProps) {
  const { dataset } = props;
  const log = useInfiniteQuery({
    queryKey: ["log", dataset.dataset_id, dataset.version, dataset.last_update_time, dataset.labels],
    queryFn: ({ pageParam }) =>
      api.get("/datasets/{dataset_id}/log", { path: pathOf(dataset), query: { page: pageParam, limit: 500 } }),
    initialPageParam: "",
    getNextPageParam: (page) => page.next_page,
    placeholderData: (previous) => previous,
  });
  return (
    <section className="timeline scrolls" aria-label="Timeline">
      <Loaded query={log}>
        {({ pages }) => (
          <ol>
            {grouped(pages.flatMap((page) => page.entries)).map((entries, index) => (
              <Group key={entries.at(-1)?.version?.number ?? `note ${index}`} {...props} entries={entries} />
            ))}
          </ol>
        )}
      </Loaded>
      <ShowMore query={log} />
    </section>
  );
}
