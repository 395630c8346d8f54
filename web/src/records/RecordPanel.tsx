// The panel that a cell opens: what the app was asked on the left, and what is read or written about it on the right.
import { Dialog } from "radix-ui";
import { createContext, type KeyboardEvent, type ReactNode, use, useRef, useState } from "react";
import { JsonView } from "../json/JsonView";
import { objectProblem } from "../json/text";
import { Button, Section } from "../ui/controls";

export const ClosePanel = Dialog.Close;

const GoToNext = createContext<(() => void) | undefined>(undefined);

/** Opens the same cell of the next record, so that one can work through a list. */
export function NextRecord() {
  const goToNext = use(GoToNext);
  return (
    <Button title="Ctrl+Enter" disabled={!goToNext} onClick={goToNext}>
      Next record
    </Button>
  );
}

interface PanelProps {
  title: string;
  /** The cell's label, class and content. */
  label: string;
  className?: string;
  cell: ReactNode;
  children: ReactNode;
}

/** It is not modal, so that saving and the other cells stay in reach while it is open. */
export function PanelCell({ title, label, className = "", cell, children }: PanelProps) {
  const trigger = useRef<HTMLButtonElement>(null);
  const [hasNext, setHasNext] = useState(false);
  const nextRow = () => trigger.current?.closest("[role=row]")?.nextElementSibling;
  // This panel closes by itself when the next one takes the focus.
  const goToNext = () => {
    const next = nextRow()?.querySelector<HTMLElement>(`[aria-label="${label}"]`);
    next?.scrollIntoView({ block: "nearest", inline: "nearest" });
    next?.click();
  };
  const onKey = (event: KeyboardEvent) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    event.stopPropagation();
    goToNext();
  };
  return (
    <Dialog.Root modal={false} onOpenChange={() => setHasNext(Boolean(nextRow()))}>
      <Dialog.Trigger ref={trigger} className={`cell ${className}`} aria-label={label}>
        {cell}
      </Dialog.Trigger>
      <Dialog.Portal>
        <Dialog.Content className="popover record-panel" aria-describedby={undefined} onKeyDownCapture={onKey}>
          <Dialog.Title hidden>{title}</Dialog.Title>
          <GoToNext value={hasNext ? goToNext : undefined}>{children}</GoToNext>
        </Dialog.Content>
      </Dialog.Portal>
    </Dialog.Root>
  );
}

/** A long conversation opens at its last question, which is the one to answer. */
function revealQuestion(pane: HTMLElement | null) {
  const last = [...(pane?.querySelectorAll<HTMLElement>("[data-role=user]") ?? [])].at(-1);
  if (pane && last && last.offsetTop + last.offsetHeight > pane.clientHeight) pane.scrollTop = last.offsetTop - 48;
}

/** The record's inputs, and what the app answered to them. Each scrolls by itself, so both stay in view. */
export function Asked({ inputs, outputs = "null" }: { inputs: string; outputs?: string }) {
  return (
    <aside className="asked">
      <Section title="The app is asked">
        <div ref={revealQuestion} className="scrolls" tabIndex={0}>
          {objectProblem(inputs) ? <pre>{inputs}</pre> : <JsonView json={inputs} questionFirst />}
        </div>
      </Section>
      {outputs !== "null" && (
        <Section title="The app answered">
          <div className="scrolls" tabIndex={0}>
            <JsonView json={outputs} />
          </div>
        </Section>
      )}
    </aside>
  );
}

type Texts = { inputs: string; expectations: string; outputs?: string };

/** A value that cannot be edited here, which opens the whole record to be read. */
export function ReadOnlyCell({ field, texts }: { field: keyof Texts; texts: Texts }) {
  return (
    <PanelCell title="Record" label={`Show ${field}`} cell={<JsonView json={texts[field] ?? "null"} brief />}>
      <Asked {...texts} />
      <div className="work">
        <strong>Expectations</strong>
        <div className="scrolls grow">
          <JsonView json={texts.expectations} />
        </div>
        <div className="row end">
          <NextRecord />
          <ClosePanel asChild>
            <Button autoFocus>Close</Button>
          </ClosePanel>
        </div>
      </div>
    </PanelCell>
  );
}
