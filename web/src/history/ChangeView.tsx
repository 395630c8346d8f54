import { diffWordsWithSpace } from "diff";
import type { ReactNode } from "react";
import type { Api } from "../api/client";
import { exact } from "../json/exact";
import { members, pretty } from "../json/text";
import { Badge, type Tone } from "../ui/controls";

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

/** Two JSON texts laid out for reading, with the words that differ marked. */
export function markedPair(before: string | undefined, after: string | undefined): [ReactNode, ReactNode] {
  const [old, now] = [before && pretty(before), after && pretty(after)];
  const words = old && now ? diffWordsWithSpace(old, now, { maxEditLength: MOST_EDITS }) : undefined;
  const side = (Mark: "del" | "ins") =>
    words
      ?.filter((part) => !(Mark === "del" ? part.added : part.removed))
      .map(({ value, added, removed }, index) => (added || removed ? <Mark key={index}>{value}</Mark> : value));
  return [side("del") ?? old, side("ins") ?? now];
}

function FieldChange({ name, before, after }: { name: string; before?: string; after?: string }) {
  const [old, now] = markedPair(before, after);
  const keyStart = name.indexOf(".") + 1;
  return (
    <tr>
      <th scope="row">
        {name.slice(0, keyStart)}
        <wbr />
        {name.slice(keyStart)}
      </th>
      <td className={before && "before"}>{old}</td>
      <td className={after && "after"}>{now}</td>
    </tr>
  );
}

/** The fields that differ, old beside new. */
export function ChangeView({ change }: { change: Api["Change"] }) {
  const [before, after] = [flatten(change.before), flatten(change.after)];
  return (
    <table className="diff">
      <tbody>
        {change.fields.map((name) => (
          <FieldChange key={name} name={name} before={before.get(name)} after={after.get(name)} />
        ))}
      </tbody>
    </table>
  );
}
