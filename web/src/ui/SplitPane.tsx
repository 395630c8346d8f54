import { ChevronLeft, ChevronRight } from "lucide-react";
import { type ReactNode, useRef } from "react";
import { IconButton } from "./controls";
import { useIsNarrow } from "./hooks";
import { useStored } from "./stored";

const NARROWEST = 200;
const WIDEST = 640;
const KEY_STEPS: Record<string, number> = { ArrowLeft: -20, ArrowRight: 20 };

interface SplitProps {
  name: string;
  list: ReactNode;
  /** Which of the two is shown on a phone, which has room for one. */
  ifNarrow: "list" | "detail";
  children: ReactNode;
}

/** A list beside its detail. The divider drags and folds, and `name` remembers how it was left. */
export function SplitPane({ name, list, ifNarrow, children }: SplitProps) {
  const [width, setWidth] = useStored(`${name}.width`, innerWidth < 1400 ? 232 : 264);
  const [folded, setFolded] = useStored(`${name}.folded`, false);
  const isNarrow = useIsNarrow();
  const pane = useRef<HTMLDivElement>(null);
  const resize = (wanted: number) => {
    setWidth(Math.round(Math.min(Math.max(wanted, NARROWEST), WIDEST)));
    setFolded(false);
  };
  return (
    <div ref={pane} className="split">
      <section
        aria-label={name}
        className="column"
        hidden={isNarrow ? ifNarrow !== "list" : folded}
        style={{ width: isNarrow ? "100%" : width }}
      >
        {list}
      </section>
      <div className={folded ? "divider folded" : "divider"} hidden={isNarrow}>
        <div
          role="separator"
          aria-label={`Resize the ${name}`}
          aria-orientation="vertical"
          aria-valuemin={0}
          aria-valuemax={WIDEST}
          aria-valuenow={folded ? 0 : width}
          tabIndex={0}
          onKeyDown={({ key }) => KEY_STEPS[key] && resize(width + KEY_STEPS[key])}
          onPointerDown={(event) => event.currentTarget.setPointerCapture(event.pointerId)}
          onPointerMove={(event) => {
            if (pane.current && event.currentTarget.hasPointerCapture(event.pointerId)) {
              resize(event.clientX - pane.current.getBoundingClientRect().left);
            }
          }}
        />
        <IconButton
          label={`${folded ? "Show" : "Hide"} the ${name}`}
          icon={folded ? ChevronRight : ChevronLeft}
          onClick={() => setFolded(!folded)}
        />
      </div>
      <div className="column grow" hidden={isNarrow && ifNarrow === "list"}>
        {children}
      </div>
    </div>
  );
}
