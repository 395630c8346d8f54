import { ArrowDown, ArrowUp } from "lucide-react";
import { type KeyboardEvent, type ReactNode, useEffect, useEffectEvent } from "react";
import type { Selection } from "./selection";
import { useRowWindow } from "./useRowWindow";

export interface Column<Row> {
  id: string;
  title: string;
  width: number;
  /** Its share of any spare width. */
  grow?: number;
  numeric?: boolean;
  /** It stays at the right edge while the others scroll. */
  pinned?: boolean;
  sortable?: boolean | "descending first";
  cell: (row: Row) => ReactNode;
}

interface GridProps<Row> {
  label: string;
  columns: Column<Row>[];
  count: number;
  rowHeight: number;
  /** Lays each row out as a card, with its cells below each other, for a screen with no room for columns. */
  cards?: boolean;
  /** Undefined while the row is loading. */
  rowAt: (index: number) => Row | undefined;
  idOf: (row: Row) => string;
  /** Told which rows are drawn; `end` is not included. */
  onWindow: (first: number, end: number) => void;
  onOpen?: (row: Row) => void;
  selection?: Selection<Row>;
  /** A column's id, with "-" before it for descending. */
  sort?: string;
  onSort?: (sort: string) => void;
  /** Shown under the header when there are no rows. */
  empty: ReactNode;
}

// Up to this length every row is loaded, so the header can tick them all.
const SHORT_TABLE = 100;
const CONTROLS = "button, a, input";

const classOf = (column: { numeric?: boolean; pinned?: boolean }) =>
  column.numeric ? "numeric" : column.pinned ? "pinned" : undefined;

function moveFocus(event: KeyboardEvent) {
  const control = event.target as HTMLElement;
  const cell = control.closest("[role=gridcell]");
  const row = cell?.parentElement;
  if (!cell || !row) return;
  const inRow = [...row.querySelectorAll(CONTROLS)];
  const sameColumn = (other: Element | null) =>
    other?.children[[...row.children].indexOf(cell)]?.querySelector(CONTROLS);
  const target = {
    ArrowUp: sameColumn(row.previousElementSibling),
    ArrowDown: sameColumn(row.nextElementSibling),
    ArrowLeft: inRow[inRow.indexOf(control) - 1],
    ArrowRight: inRow[inRow.indexOf(control) + 1],
  }[event.key];
  if (target instanceof HTMLElement) {
    event.preventDefault();
    target.focus({ preventScroll: true });
    target.scrollIntoView({ block: "nearest", inline: "nearest" });
  }
}

function Heading<Row>({ column, sort, onSort }: { column: Column<Row> } & Pick<GridProps<Row>, "sort" | "onSort">) {
  const order = sort === column.id ? "ascending" : sort === `-${column.id}` ? "descending" : undefined;
  const turns = column.sortable === "descending first" ? [`-${column.id}`, column.id] : [column.id, `-${column.id}`];
  const next = turns[turns.indexOf(sort ?? "") + 1] ?? "";
  return (
    <div role="columnheader" aria-sort={order} className={classOf(column)}>
      {column.sortable ? (
        <button type="button" onClick={() => onSort?.(next)}>
          {column.title}
          {order && (order === "ascending" ? <ArrowUp /> : <ArrowDown />)}
        </button>
      ) : (
        column.title
      )}
    </div>
  );
}

/** A table of any length, which draws only the rows in view. Arrow keys move between its controls. */
export function Grid<Row>(props: GridProps<Row>) {
  const { columns, selection, idOf, onOpen } = props;
  const { scroller, height, first, end, topOf } = useRowWindow(props.count, props.rowHeight);
  const report = useEffectEvent(props.onWindow);
  useEffect(() => report(first, end), [first, end]);

  const drawn = Array.from({ length: end - first }, (_, step) => props.rowAt(first + step));
  const isShort = props.count <= SHORT_TABLE;
  const tickable = isShort ? Array.from({ length: props.count }, (_, index) => props.rowAt(index)) : drawn;
  const loaded = tickable.filter((row) => row !== undefined);
  const tracks = columns.map(({ width, grow }) => (grow ? `minmax(${width}px, ${grow}fr)` : `${width}px`));
  const gridTemplateColumns = props.cards ? undefined : [...(selection ? ["36px"] : []), ...tracks].join(" ");
  const minWidth = props.cards ? undefined : columns.reduce((sum, column) => sum + column.width, selection ? 36 : 0);
  const tick = (label: string, rows: Row[]) => {
    const checked = rows.length > 0 && rows.every((row) => selection?.rows.has(idOf(row)));
    return (
      <label className="tick">
        <input
          type="checkbox"
          aria-label={label}
          title={label}
          checked={checked}
          onChange={() => selection?.set(rows, !checked)}
        />
      </label>
    );
  };

  return (
    <div
      ref={scroller}
      className={props.cards ? "grid cards" : "grid"}
      role="grid"
      aria-label={props.label}
      aria-rowcount={props.count + 1}
    >
      <div role="row" className="grid-head" style={{ gridTemplateColumns, minWidth }}>
        {selection && (
          <div role="columnheader">{tick(isShort ? "Select all" : "Select the rows around here", loaded)}</div>
        )}
        {columns.map((column) => (
          <Heading key={column.id} column={column} sort={props.sort} onSort={props.onSort} />
        ))}
      </div>
      <div role="rowgroup" className="grid-body" style={{ height, minWidth }} onKeyDown={moveFocus}>
        {drawn.map((row, step) => (
          <div
            key={row ? idOf(row) : first + step}
            role="row"
            aria-rowindex={first + step + 2}
            aria-busy={!row}
            aria-selected={row && selection?.rows.has(idOf(row))}
            className={onOpen && "opens"}
            style={{ gridTemplateColumns, top: topOf(first + step), height: props.rowHeight }}
            onClick={({ target }) => row && !(target as Element).closest(`${CONTROLS}, label`) && onOpen?.(row)}
          >
            {selection && <div role="gridcell">{row && tick("Select row", [row])}</div>}
            {columns.map((column) => (
              <div key={column.id} role="gridcell" className={classOf(column)}>
                {row ? column.cell(row) : <span className="skeleton" />}
              </div>
            ))}
          </div>
        ))}
      </div>
      {props.count === 0 && props.empty}
    </div>
  );
}
