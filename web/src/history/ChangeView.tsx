import { diffArrays, diffWordsWithSpace } from "diff";
import type { ReactNode } from "react";
import type { Api } from "../api/client";
import { type Conversation, conversationOf, holdsConversation } from "../json/conversation";
import { exact } from "../json/exact";
import { Message } from "../json/JsonView";
import { compact, members, pretty } from "../json/text";
import { Badge, type Tone } from "../ui/controls";
import { plural } from "../ui/format";

const TONES: Record<Api["Change"]["kind"], Tone> = { added: "success", updated: "accent", removed: "danger" };
// Past this many differing words, marking them helps nobody and takes long.
const MOST_EDITS = 300;

export const KindBadge = ({ kind }: Pick<Api["Change"], "kind">) => <Badge tone={TONES[kind]}>{kind}</Badge>;

/** The JSON text of each top-level value, under the names that the server uses, such as "inputs.question". */
function flatten(record: Api["Record"] | null): Map<string, string> {
  const values = new Map<string, string>();
  if (!record) return values;
  for (const field of ["inputs", "expectations", "tags"] as const) {
    for (const [key, json] of members(exact(record, field)) ?? []) values.set(`${field}.${key}`, json);
  }
  return record.outputs === null ? values : values.set("outputs", exact(record, "outputs"));
}

export function markedWords(old: string | undefined, now: string | undefined): [ReactNode, ReactNode] {
  const words = old && now ? diffWordsWithSpace(old, now, { maxEditLength: MOST_EDITS }) : undefined;
  const side = (Mark: "del" | "ins") =>
    words
      ?.filter((part) => !(Mark === "del" ? part.added : part.removed))
      .map(({ value, added, removed }, index) => (added || removed ? <Mark key={index}>{value}</Mark> : value));
  return [side("del") ?? old, side("ins") ?? now];
}

/** Two JSON texts laid out for reading, with the words that differ marked. */
export const markedPair = (before: string | undefined, after: string | undefined) =>
  markedWords(before && pretty(before), after && pretty(after));

type ReadTurn = Conversation[number];

const readingOf = (turn: ReadTurn) => JSON.stringify({ ...turn, json: undefined });

function markedTurns(before: ReadTurn | undefined, after: ReadTurn | undefined): ReactNode[] {
  // A change that a message does not show, as of an id, is shown in its JSON.
  if (before && after && readingOf(before) === readingOf(after)) {
    return markedPair(before.json, after.json).map((side, index) => <pre key={index}>{side}</pre>);
  }
  const texts = markedWords(before?.text, after?.text);
  return [before, after].map(
    (turn, side) => turn && <Message key={side} turn={turn} text={before && after && texts[side]} />,
  );
}

/** The messages that differ, old beside new. Those between them are counted. */
export function conversationRows(before: Conversation, after: Conversation): (number | ReactNode[])[] {
  const [old, now] = [before, after].map((turns) => turns.map((turn) => compact(turn.json)));
  const rows: (number | ReactNode[])[] = [];
  let [oldAt, nowAt, removed, added] = [0, 0, 0, 0];
  const pairUp = () => {
    for (let step = 0; step < Math.max(removed, added); step++) {
      rows.push(
        markedTurns(step < removed ? before[oldAt + step] : undefined, step < added ? after[nowAt + step] : undefined),
      );
    }
    [oldAt, nowAt, removed, added] = [oldAt + removed, nowAt + added, 0, 0];
  };
  for (const run of diffArrays(old!, now!)) {
    if (run.removed) removed += run.count;
    else if (run.added) added += run.count;
    else {
      pairUp();
      rows.push(run.count);
      [oldAt, nowAt] = [oldAt + run.count, nowAt + run.count];
    }
  }
  pairUp();
  return rows;
}

interface FieldProps {
  name: string;
  before?: string;
  after?: string;
}

function FieldChange({ name, before, after }: FieldProps) {
  const [old, now] = [before, after].map((json) => (json && json !== "[]" ? conversationOf(json) : []));
  const isConversation = old && now && old.length + now.length > 0;
  const [oldMembers, nowMembers] = [before, after].map((json) => (json ? members(json) : []));
  if (!isConversation && oldMembers && nowMembers && [before, after].some((json) => json && holdsConversation(json))) {
    // A request with messages in it is compared key by key, so that they too read as a conversation.
    const [was, is] = [new Map(oldMembers), new Map(nowMembers)];
    const keys = [...new Set([...was.keys(), ...is.keys()])].filter((key) => was.get(key) !== is.get(key));
    if (keys.length > 0)
      return keys.map((key) => (
        <FieldChange key={key} name={`${name}.${key}`} before={was.get(key)} after={is.get(key)} />
      ));
  }
  const rows = isConversation ? conversationRows(old, now) : [markedPair(before, after)];
  const keyStart = name.indexOf(".") + 1;
  return rows.map((row, index) => (
    <tr key={index} className={isConversation ? "messages" : undefined}>
      {index === 0 && (
        <th scope="row" rowSpan={rows.length}>
          {name.slice(0, keyStart)}
          <wbr />
          {name.slice(keyStart)}
        </th>
      )}
      {typeof row === "number" ? (
        <td colSpan={2} className="hint">
          {plural(row, "unchanged message")}
        </td>
      ) : (
        <>
          <td className={row[0] ? "before" : undefined}>{row[0]}</td>
          <td className={row[1] ? "after" : undefined}>{row[1]}</td>
        </>
      )}
    </tr>
  ));
}

/** The fields that differ, old beside new. */
export function ChangeView({ change }: { change: Api["Change"] }) {
  const [before, after] = [flatten(change.before), flatten(change.after)];
  return (
    <table className="diff">
      <colgroup>
        <col />
        <col />
        <col />
      </colgroup>
      <tbody>
        {change.fields.map((name) => (
          <FieldChange key={name} name={name} before={before.get(name)} after={after.get(name)} />
        ))}
      </tbody>
    </table>
  );
}
