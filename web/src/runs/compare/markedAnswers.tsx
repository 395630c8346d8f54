import type { ReactNode } from "react";
import { conversationRows, markedPair, markedWords } from "../../history/ChangeView";
import { conversationOf, holdsConversation } from "../../json/conversation";
import { JsonView } from "../../json/JsonView";
import { members, plain } from "../../json/text";
import { plural } from "../../ui/format";

const SIDES = [0, 1];

/** Two JSON texts laid out for reading, each with the words that the other lacks marked. */
export function markedAnswers(before: string | undefined, after: string | undefined): ReactNode[] {
  const whole = [before, after].map((json, side) => <JsonView key={side} json={json ?? "null"} />);
  if (!before || !after || before === after || before === "null" || after === "null") return whole;
  const [oldTurns, newTurns] = [conversationOf(before), conversationOf(after)];
  if (oldTurns && newTurns) {
    const rows = conversationRows(oldTurns, newTurns);
    return SIDES.map((side) => (
      <div key={side} className="stack conversation">
        {rows.map((row, index) => (
          <div key={index}>
            {typeof row === "number" ? <p className="hint">{plural(row, "unchanged message")}</p> : row[side]}
          </div>
        ))}
      </div>
    ));
  }
  const [oldMembers, newMembers] = [members(before), members(after)];
  if (oldMembers && newMembers && !oldTurns && !newTurns) {
    const [was, is] = [new Map(oldMembers), new Map(newMembers)];
    const marked = new Map([...was, ...is].map(([key]) => [key, markedAnswers(was.get(key), is.get(key))]));
    return [oldMembers, newMembers].map((own, side) => (
      <div key={side} className="stack answer-members">
        {own.map(([key]) => (
          <div key={key}>
            <span className="hint">{key}</span>
            <div>{marked.get(key)?.[side]}</div>
          </div>
        ))}
      </div>
    ));
  }
  if (holdsConversation(before) || holdsConversation(after)) return whole;
  const isText = before.startsWith('"') && after.startsWith('"');
  return (isText ? markedWords(plain(before), plain(after)) : markedPair(before, after)).map((marked, side) => (
    <p key={side} className={isText ? "prose" : "prose mono"}>
      {marked}
    </p>
  ));
}
