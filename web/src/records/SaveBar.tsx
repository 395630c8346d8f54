import { useState } from "react";
import { useBeforeUnload, useBlocker } from "react-router";
import type { Api } from "../api/client";
import { describeCommit } from "../api/commits";
import { useAction } from "../api/queries";
import { bind, Button } from "../ui/controls";
import { Dialog } from "../ui/Dialog";
import { plural } from "../ui/format";
import { useShortcut } from "../ui/hooks";
import { Problem } from "../ui/states";
import { useStored } from "../ui/stored";
import { ConflictDialog } from "./ConflictDialog";
import { type Conflict, resolved } from "./conflicts";
import type { Drafts } from "./drafts";
import { problemsOf } from "./problems";
import { saveDrafts } from "./saving";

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

  const save = useAction(async () => {
    const outcome = await saveDrafts(drafts, message);
    setConflict(outcome.conflict);
    if (outcome.conflict) return;
    setMessage("");
    return outcome.version ? describeCommit(outcome.version) : "No edits were left to save";
  });
  const [problem] = drafts.all.flatMap(problemsOf);
  const blocked = Boolean(problem) || save.isPending;
  useShortcut("mod+s", () => blocked || save.mutate());

  const discard = () => {
    if (leaving.state === "blocked") leaving.proceed();
    drafts.update(() => []);
    setMessage("");
  };
  const resolve = (found: Conflict, yielded: Set<string>) => {
    drafts.update((now) => resolved(now, found, yielded));
    setConflict(undefined);
    save.mutate();
  };

  return (
    <div className="save-bar" role="region" aria-label="Unsaved changes">
      <Problem error={save.error} />
      <div className="bar wraps">
        <strong>{plural(drafts.all.length, "unsaved record")}</strong>
        {problem && <span className="danger">{problem}</span>}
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
        <Button disabled={save.isPending} onClick={() => setDiscarding(true)}>
          Discard
        </Button>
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
