import { X } from "lucide-react";
import { Dialog as Primitive } from "radix-ui";
import { type ReactNode, type SubmitEvent, useEffect, useEffectEvent, useRef, useState } from "react";
import { NavigationType, useBlocker } from "react-router";
import { useAction } from "../api/queries";
import { Button, IconButton } from "./controls";
import { Problem } from "./states";

interface DialogProps {
  title: string;
  subtitle?: ReactNode;
  size?: "medium" | "large" | "full";
  onClose: () => void;
  children: ReactNode;
}

/** Holds back the browser's Back and Forward, and calls `onHeld` in their place. */
function HistoryGuard({ onHeld }: { onHeld: () => void }) {
  const blocker = useBlocker(({ historyAction }) => historyAction === NavigationType.Pop);
  const held = useEffectEvent(onHeld);
  useEffect(() => {
    if (blocker.state !== "blocked") return;
    blocker.reset();
    held();
  }, [blocker]);
  return null;
}

/** Open for as long as it is mounted. Closing or Back asks first while a form in it has been typed in and not reset. */
export function Dialog({ title, subtitle, size, onClose, children }: DialogProps) {
  const [typed, setTyped] = useState(false);
  const content = useRef<HTMLDivElement>(null);
  const [opener] = useState(document.activeElement);
  const [asking, setAsking] = useState(false);
  const dismiss = () => (typed ? setAsking(!asking) : onClose());
  return (
    <Primitive.Root open onOpenChange={dismiss}>
      <Primitive.Portal>
        <Primitive.Overlay className="overlay" />
        <Primitive.Content
          ref={content}
          className={`dialog ${size ?? ""}`}
          aria-describedby={undefined}
          onInput={(event) => {
            // React passes events up through portals, to a dialog underneath.
            event.stopPropagation();
            setTyped(true);
          }}
          onReset={() => setTyped(false)}
          onOpenAutoFocus={(event) => {
            event.preventDefault();
            content.current?.focus();
          }}
          onCloseAutoFocus={() => opener instanceof HTMLElement && opener.focus()}
          // Escape belongs to an open list of completions.
          onEscapeKeyDown={(event) => document.querySelector(".cm-tooltip") && event.preventDefault()}
        >
          <header>
            <Primitive.Title className="clip">{title}</Primitive.Title>
            <div className="row grow muted">{subtitle}</div>
            <IconButton label="Close" icon={X} onClick={dismiss} />
          </header>
          {typed && <HistoryGuard onHeld={() => setAsking(true)} />}
          {asking && (
            <div className="bar warning" role="alert">
              <span className="grow">Discard what you entered?</span>
              <Button autoFocus onClick={() => setAsking(false)}>
                Keep editing
              </Button>
              <Button onClick={onClose}>Discard</Button>
            </div>
          )}
          {children}
        </Primitive.Content>
      </Primitive.Portal>
    </Primitive.Root>
  );
}

interface FormDialogProps extends DialogProps {
  submitLabel: string;
  /** The dialog closes when this succeeds; if it fails, the error shows and the fields stay. */
  onSubmit: () => Promise<string | void>;
  /** Instead of `onClose`, after success. */
  onDone?: () => void;
  cancelLabel?: string;
  disabled?: boolean;
  danger?: boolean;
}

export function FormDialog(props: FormDialogProps) {
  const action = useAction(props.onSubmit);
  const submit = (event: SubmitEvent) => {
    event.preventDefault();
    // React passes events up through portals, to the form of a dialog underneath.
    event.stopPropagation();
    action.mutate(undefined, { onSuccess: props.onDone ?? props.onClose });
  };
  return (
    <Dialog {...props}>
      <form onSubmit={submit}>
        <div className="dialog-body">{props.children}</div>
        <Problem error={action.error} />
        <footer>
          <Button onClick={props.onClose}>{props.cancelLabel ?? "Cancel"}</Button>
          <Button
            type="submit"
            variant={props.danger ? "danger" : "primary"}
            disabled={props.disabled || action.isPending}
            aria-busy={action.isPending}
          >
            {props.submitLabel}
          </Button>
        </footer>
      </form>
    </Dialog>
  );
}

/** `children` say what else goes, or stays. */
export function DeleteDialog(props: {
  name: string;
  remove: () => Promise<unknown>;
  onClose: () => void;
  children: ReactNode;
}) {
  const { name, onClose } = props;
  const remove = async () => {
    await props.remove();
    // Now, because the refresh that follows takes away the row that holds this dialog.
    onClose();
    return `Deleted ${name}`;
  };
  return (
    <FormDialog title={`Delete ${name}?`} submitLabel="Delete" danger onSubmit={remove} onClose={onClose}>
      <p className="muted">{props.children}</p>
    </FormDialog>
  );
}
