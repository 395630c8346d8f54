import type { Api } from "../api/client";
import { count, sentence } from "../ui/format";

/** What the server says of edits that it did not simply apply. `more` counts those that it did not name. */
export function EditNotes({ label, notes, more = 0 }: { label: string; notes: Api["EditNote"][]; more?: number }) {
  return (
    <ul className="card scrolls edit-notes" aria-label={label} tabIndex={0}>
      {notes.map(({ index, reason, place, message }) => (
        <li key={`${index} ${reason}`}>{sentence(place ? `${place}: ${message}` : message)}</li>
      ))}
      {more > 0 && <li className="muted">And {count(more)} more</li>}
    </ul>
  );
}
