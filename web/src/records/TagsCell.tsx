import { Plus, Trash2 } from "lucide-react";
import { Popover } from "radix-ui";
import { useState } from "react";
import { JsonView } from "../json/JsonView";
import { type Members, members, objectOf, plain } from "../json/text";
import { Badge, bind, Button, IconButton } from "../ui/controls";
import { type Draft, type Drafts, textOf } from "./drafts";
import { problemOf } from "./problems";

/** A cell has three lines. If the tags do not fit, the last one counts the others. */
const shownOf = (tags: Members) => (tags.length > 3 ? 2 : 3);

interface Line {
  key: string;
  text: string;
  /** The value as stored, which keeps its type unless its text is changed. */
  json?: string;
}

const BLANK: Line = { key: "", text: "" };

function TagsEditor({ draft, drafts, focus }: { draft: Draft; drafts: Drafts; focus: number }) {
  const [seen] = useState(draft);
  const [focused, setFocused] = useState(focus);
  const [lines, setLines] = useState<Line[]>(() => {
    const stored = (members(textOf(draft, "tags")) ?? []).map(([key, json]) => ({ key, text: plain(json), json }));
    return focus < stored.length ? stored : [...stored, BLANK];
  });
  const change = (next: Line[]) => {
    setLines(next);
    const tags: Members = next
      .filter(({ key, text }) => key || text)
      .map(({ key, text, json }) => [key, json && plain(json) === text ? json : JSON.stringify(text)]);
    drafts.type(seen, "tags", objectOf(tags));
  };
  const repeated = lines.find(({ key }, index) => key && lines.findIndex((line) => line.key === key) < index);
  const add = () => {
    setFocused(lines.length);
    setLines([...lines, BLANK]);
  };
  return (
    <>
      <strong>Tags</strong>
      {lines.map((line, index) => (
        <div key={index} className="row">
          <input
            aria-label="Tag key"
            placeholder="Key"
            autoFocus={index === focused && !line.json}
            {...bind(line.key, (key) => change(lines.with(index, { ...line, key })))}
          />
          <input
            aria-label="Tag value"
            placeholder="Value"
            autoFocus={index === focused && !!line.json}
            {...bind(line.text, (text) => change(lines.with(index, { ...line, text })))}
          />
          <IconButton
            label={`Remove tag ${line.key}`}
            icon={Trash2}
            onClick={() => change(lines.toSpliced(index, 1))}
          />
        </div>
      ))}
      {lines.some(({ key, text }) => !key.trim() && (key || text)) && (
        <p className="hint danger">Give each tag a key.</p>
      )}
      {repeated && <p className="hint danger">The key “{repeated.key}” appears twice.</p>}
      <div className="row">
        <Button variant="quiet" icon={Plus} onClick={add}>
          Another tag
        </Button>
        <span className="grow" />
        <Popover.Close asChild>
          <Button>Done</Button>
        </Popover.Close>
      </div>
    </>
  );
}

export function TagsCell({ draft, drafts }: { draft: Draft; drafts: Drafts }) {
  const tags = members(textOf(draft, "tags")) ?? [];
  const shown = shownOf(tags);
  const [open, setOpen] = useState<{ index: number; opener: HTMLElement }>();
  const problem = problemOf(draft, "tags");
  const state = problem ? "broken" : draft.isNew || draft.typed.tags ? "pending" : "";
  const opens = (index: number) => (event: { currentTarget: HTMLElement }) =>
    setOpen({ index, opener: event.currentTarget });
  return (
    <Popover.Root open={!!open} onOpenChange={() => setOpen(undefined)}>
      <Popover.Anchor className={`cell tags ${state}`} title={problem ?? undefined}>
        {tags.slice(0, shown).map(([key, json], index) => (
          <button key={index} type="button" className="badge" onClick={opens(index)}>
            <span className="muted">{key}:</span> {plain(json)}
          </button>
        ))}
        {tags.length > shown && (
          <button type="button" className="badge more" aria-label="More tags" onClick={opens(shown)}>
            +{tags.length - shown}
          </button>
        )}
        <button type="button" className="add-tags" aria-label="Add tags" title="Add tags" onClick={opens(tags.length)}>
          <Plus />
          {tags.length === 0 && "Add tags"}
        </button>
      </Popover.Anchor>
      {open && (
        <Popover.Portal>
          <Popover.Content
            className="popover cell-editor"
            aria-label="Tags"
            align="start"
            collisionPadding={12}
            onCloseAutoFocus={() => document.activeElement === document.body && open.opener.focus()}
          >
            <TagsEditor draft={draft} drafts={drafts} focus={open.index} />
          </Popover.Content>
        </Popover.Portal>
      )}
    </Popover.Root>
  );
}

export function ReadOnlyTags({ json }: { json: string }) {
  const tags = members(json) ?? [];
  const shown = shownOf(tags);
  if (tags.length === 0) return <span className="faint">—</span>;
  return (
    <Popover.Root>
      <Popover.Trigger className="cell tags" aria-label="Show tags">
        {tags.slice(0, shown).map(([key, value]) => (
          <Badge key={key}>
            <span className="muted">{key}:</span> {plain(value)}
          </Badge>
        ))}
        {tags.length > shown && <span className="badge more">+{tags.length - shown}</span>}
      </Popover.Trigger>
      <Popover.Portal>
        <Popover.Content className="popover cell-editor" aria-label="Tags" align="start" collisionPadding={12}>
          <strong>Tags</strong>
          <JsonView json={json} raw />
        </Popover.Content>
      </Popover.Portal>
    </Popover.Root>
  );
}
