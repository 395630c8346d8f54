import { useState } from "react";

export interface Selection<Row> {
  /** Each ticked row as it was when ticked, by id. */
  rows: ReadonlyMap<string, Row>;
  set: (rows: Row[], ticked: boolean) => void;
  clear: () => void;
}

/** A change of `scope`, such as a new filter, clears it: no action may reach rows that cannot be seen. */
export function useSelection<Row>(idOf: (row: Row) => string, scope: string): Selection<Row> {
  const [state, setState] = useState({ scope, rows: new Map<string, Row>() });
  const clear = () => setState({ scope, rows: new Map() });
  if (state.scope !== scope) clear();
  const set = (changed: Row[], ticked: boolean) => {
    const rows = new Map(state.rows);
    for (const row of changed) {
      if (ticked) rows.set(idOf(row), row);
      else rows.delete(idOf(row));
    }
    setState({ scope, rows });
  };
  return { rows: state.rows, set, clear };
}
