import { members, plain, pretty } from "./text";

const PREVIEW_LENGTH = 400;
const PREVIEW_ITEMS = 10;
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

function Value({ json, brief }: { json: string; brief?: boolean }) {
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

/** A JSON value for reading: an object as a line for each key. `brief` fits it into a table cell. */
export function JsonView({ json, brief }: { json: string; brief?: boolean }) {
  const entries = members(json);
  if (json === "null" || entries?.length === 0) return <span className="faint">—</span>;
  const shown = brief ? entries?.slice(0, 2) : entries;
  const more = (entries?.length ?? 0) - (shown?.length ?? 0);
  return (
    <span className={brief ? "json brief" : "json"}>
      {shown ? (
        shown.map(([key, value], index) => (
          <span key={key} className="member">
            {more > 0 && index === 1 && <span className="more">+{more}</span>}
            <span className="key">{key}</span> <Value json={value} brief={brief} />
          </span>
        ))
      ) : (
        <span className="member">
          <Value json={json} brief={brief} />
        </span>
      )}
    </span>
  );
}
