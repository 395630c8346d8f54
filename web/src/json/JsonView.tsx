import { MessagesSquare, Paperclip, Wrench } from "lucide-react";
import { memo, type ReactNode } from "react";
import { plural } from "../ui/format";
import { conversationOf, gistOf, holdsConversation, type Turn } from "./conversation";
import { type Members, members, plain, pretty } from "./text";

const PREVIEW_LENGTH = 400;
const PREVIEW_ITEMS = 10;
// The usual names of what an app is asked and what it should answer, likeliest first.
const MAIN_KEYS = ["question", "query", "messages", "prompt", "instruction", "input", "message", "expected_response"];
// What the server's redaction leaves in place of personal data.
const PLACEHOLDER =
  /(\[(?:NAME|ADDRESS|EMAIL|PHONE|IP_ADDRESS|CARD|BANK_ACCOUNT|NATIONAL_ID|API_KEY|STACK_TRACE|REDACTED)\])/;

/** Text with its redactions marked. */
export function Marked({ text }: { text: string }) {
  return text.split(PLACEHOLDER).map((part, index) => (index % 2 ? <mark key={index}>{part}</mark> : part));
}

/** The items of a list that holds only text, such as facts or guidelines. */
function textItems(json: string): string[] | undefined {
  const items = /^\[\s*"/.test(json) ? (JSON.parse(json) as unknown[]) : undefined;
  return items?.every((item) => typeof item === "string") ? items : undefined;
}

/** One turn of a conversation. `text` stands in for its own, as when changed words are marked. */
export function Message({ turn, text }: { turn: Turn; text?: ReactNode }) {
  return (
    <div className="card stack message" data-role={turn.role}>
      <span className="row">
        <span className="role">{turn.role}</span>
        {turn.name && <span className="hint clip">{turn.name}</span>}
      </span>
      {turn.text && <p className="prose">{text ?? <Marked text={turn.text} />}</p>}
      {turn.calls.map((call, index) => (
        <div key={index}>
          <strong className="row">
            <Wrench /> {call.name}
          </strong>
          <JsonView json={call.arguments} raw />
        </div>
      ))}
      {turn.data.map((json, index) => (
        <JsonView key={index} json={json} raw />
      ))}
      {turn.attachments.map((attachment, index) => (
        <p key={index} className="row hint">
          <Paperclip /> <span className="clip">{attachment}</span>
        </p>
      ))}
    </div>
  );
}

function Gist({ turns }: { turns: Turn[] }) {
  const { text, calls, attachments, data } = gistOf(turns);
  const said = text || [...calls.map((call) => `${call.name} ${call.arguments}`), ...attachments, ...data].join(", ");
  return (
    <>
      <span className="turns" title={plural(turns.length, "message")}>
        <MessagesSquare />
        {turns.length}
      </span>{" "}
      <Marked text={said.slice(0, PREVIEW_LENGTH)} />
    </>
  );
}

interface ViewProps {
  json: string;
  /** Fits it into a table cell. */
  brief?: boolean;
  /** Shows messages as the JSON that they are. */
  raw?: boolean;
  /** Puts the question before an object's other members, as `brief` always does. */
  questionFirst?: boolean;
}

function Value({ json, brief, raw }: ViewProps) {
  const turns = !raw && conversationOf(json);
  if (turns && brief) return <Gist turns={turns} />;
  if (turns) {
    return (
      <div className="stack conversation">
        {turns.map((turn, index) => (
          <Message key={index} turn={turn} />
        ))}
      </div>
    );
  }
  if (!raw && holdsConversation(json, 1)) {
    return brief ? <Value json={mainFirst(members(json)!)[0]![1]} brief /> : <JsonView json={json} />;
  }
  const items = textItems(json);
  if (items) {
    return items.slice(0, brief ? PREVIEW_ITEMS : undefined).map((item, index) => (
      <span key={index} className="item">
        <Marked text={brief ? item.slice(0, PREVIEW_LENGTH) : item} />
      </span>
    ));
  }
  const isText = json.startsWith('"') && json !== '""';
  const text = isText ? plain(json) : brief ? json : pretty(json);
  return (
    <span className={isText ? undefined : "literal"}>
      <Marked text={brief ? text.slice(0, PREVIEW_LENGTH) : text} />
    </span>
  );
}

/** A cell has room for two members, so the question must not be a later one. */
function mainFirst(entries: Members): Members {
  const named = MAIN_KEYS.map((name) => entries.find(([key]) => key.toLowerCase() === name)).find(Boolean);
  const main = named ?? entries.find(([, json]) => holdsConversation(json, 1));
  return main ? [main, ...entries.filter((entry) => entry !== main)] : entries;
}

/** A JSON value for reading: an object as a line for each key, and messages as a conversation. */
export const JsonView = memo(function View({ json, brief, raw, questionFirst }: ViewProps) {
  const entries = !raw && conversationOf(json) ? null : members(json);
  if (json === "null" || entries?.length === 0) return <span className="faint">—</span>;
  const ordered = entries && (brief || questionFirst) ? mainFirst(entries) : entries;
  const shown = brief ? ordered?.slice(0, 2) : ordered;
  const more = (entries?.length ?? 0) - (shown?.length ?? 0);
  return (
    <span className={brief ? "json brief" : "json"}>
      {shown ? (
        shown.map(([key, value], index) => (
          <span key={key} className="member">
            {more > 0 && index === 1 && <span className="more">+{more}</span>}
            <span className="key">{key}</span> <Value json={value} brief={brief} raw={raw} />
          </span>
        ))
      ) : (
        <span className="member">
          <Value json={json} brief={brief} raw={raw} />
        </span>
      )}
    </span>
  );
});
