import { useState } from "react";
import { useBeforeUnload, useBlocker } from "react-router";
import { type Api, ApiError } from "../api/client";
import { commit, describeCommit } from "../api/commits";
import { useAction } from "../api/queries";
import { bind, Button } from "../ui/controls";
import { Dialog } from "../ui/Dialog";
import { plural } from "../ui/format";
import { useShortcut } from "../ui/hooks";
import { Problem } from "../ui/states";
import { useStored } from "../ui/stored";
import { ConflictDialog } from "./ConflictDialog";
import { compareWithNewest, type Conflict, rebase } from "./conflicts";
import { type Drafts, editOf, isBroken } from "./drafts";

function DiscardDialog(props: { count: number; label: string; onDiscard: () => void; onClose: () => void }) {
  return (
    <Dialog title="You have unsaved changes" onClose={props.onClose}>
      <p className="dialog-body">Your edits to {plural(props.count, "record")} have not been saved.</p>
      <footer>
        <Button variant="danger" onClick={props.onDiscard}>
          {props.label}
        </Button>
        <Button autoFocus onClick={props.onClose}>
          Keep editing
        </Button>
      </footer>
    </Dialog>
  );
}

interface SaveBarProps {
  dataset: Api["DatasetInfo"];
  drafts: Drafts;
  reviewing: boolean;
  onReview: (reviewing: boolean) => void;
}

/** Shown while there are drafts. It saves them as one version, and guards them against leaving. */
export function SaveBar({ dataset, drafts, reviewing, onReview }: SaveBarProps) {
  const [message, setMessage] = useStored(`message.${dataset.dataset_id}`, "", "tab");
  const [conflict, setConflict] = useState<Conflict>();
  const [discarding, setDiscarding] = useState(false);
  const leaving = useBlocker(({ currentLocation, nextLocation }) => currentLocation.pathname !== nextLocation.pathname);
  useBeforeUnload((event) => event.preventDefault());

  const commitDrafts = async (): Promise<string | void> => {
    const sent = drafts.latest();
    if (sent.length === 0) return;
    const base_version = Math.min(...sent.map((draft) => draft.version));
    try {
      const version = await commit(dataset.dataset_id, { edits: sent.map(editOf), base_version, message });
      // Whatever was typed while the request ran is still a draft.
      drafts.update((now) => now.filter((draft) => !sent.includes(draft)));
      setMessage("");
      return describeCommit(version);
    } catch (error) {
      if (!(error instanceof ApiError && error.details.conflicts)) throw error;
      const found = await compareWithNewest(dataset, sent);
      if (found.clashes.length > 0) return setConflict(found);
      // The records changed only in ways that these edits had already seen, or cannot touch.
      drafts.update((now) =>
        now.flatMap((draft) => (sent.includes(draft) ? rebase([draft], found, new Set()) : draft)),
      );
      if (found.version === base_version) throw error;
      return commitDrafts();
    }
  };
  const save = useAction(commitDrafts);
  const broken = drafts.all.filter(isBroken).length;
  const blocked = broken > 0 || save.isPending;
  useShortcut("mod+s", () => blocked || save.mutate());

  const discard = () => {
    if (leaving.state === "blocked") leaving.proceed();
    drafts.update(() => []);
    setMessage("");
  };
  const resolve = (found: Conflict, yielded: Set<string>) => {
    drafts.update((now) => rebase(now, found, yielded));
    setConflict(undefined);
    save.mutate();
  };

  return (
    <div className="save-bar" role="region" aria-label="Unsaved changes">
      <Problem error={save.error} />
      <div className="bar wraps">
        <strong>{plural(drafts.all.length, "unsaved record")}</strong>
        {broken > 0 && <span className="danger">{broken} with invalid JSON</span>}
        <Button variant="quiet" aria-pressed={reviewing} onClick={() => onReview(!reviewing)}>
          Show only these
        </Button>
        <input
          className="grow"
          aria-label="Message"
          placeholder="Describe the change (optional)"
          onKeyDown={({ key }) => key === "Enter" && !blocked && save.mutate()}
          {...bind(message, setMessage)}
        />
        <Button onClick={() => setDiscarding(true)}>Discard</Button>
        <Button variant="primary" disabled={blocked} aria-busy={save.isPending} onClick={() => save.mutate()}>
          Save changes
        </Button>
      </div>
      {(discarding || leaving.state === "blocked") && (
        <DiscardDialog
          count={drafts.all.length}
          label={discarding ? "Discard changes" : "Discard and leave"}
          onDiscard={discard}
          onClose={() => (discarding ? setDiscarding(false) : leaving.reset?.())}
        />
      )}
      {conflict && (
        <ConflictDialog
          conflict={conflict}
          onResolve={(yielded) => resolve(conflict, yielded)}
          onClose={() => setConflict(undefined)}
        />
      )}
    </div>
  );
}
