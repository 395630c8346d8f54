import type { Api } from "../api/client";
import { exact } from "../json/exact";
import { JsonView } from "../json/JsonView";
import { members } from "../json/text";
import type { Column } from "../ui/Grid";
import { evaluationErrors, isShownAsScore, score, Status } from "./parts";
import type { Run } from "./queries";

export type Line = Api["Line"];

const MOST_KEYS = 30;
const distinct = (names: string[]) => [...new Set(names)].slice(0, MOST_KEYS);
const keysOf = (value: unknown) =>
  value && typeof value === "object" && !Array.isArray(value) ? Object.keys(value) : [];
/** A column's id is the field that sorts by it. */
const fieldFor = (section: string, key: string) => ({ id: `${section}.\`${key}\``, sortable: !key.includes("`") });

function valueColumn(section: "inputs" | "outputs", key: string): Column<Line> {
  return {
    ...fieldFor(section, key),
    title: `${section}.${key}`,
    width: 190,
    grow: 1,
    cell: (line) => <JsonView brief json={new Map(members(exact(line, section))).get(key) ?? "null"} />,
  };
}

function scoreColumn(name: string, title: string, of: (line: Line) => Line | Api["LineEvaluation"] | undefined) {
  const cell = (line: Line) => {
    const verdict = of(line);
    const value = verdict?.scores?.[name];
    if (value !== undefined) return <strong>{score(value)}</strong>;
    const status = verdict?.notes?.[name]?.status ?? verdict?.status;
    const missing = !status || status === "completed" || (verdict === line && line.status === status);
    return <span className={status === "failed" && !missing ? "danger" : "faint"}>{missing ? "—" : status}</span>;
  };
  return { ...fieldFor("scores", name), title, width: Math.max(96, 44 + 6.5 * title.length), numeric: true, cell };
}

function categoryColumn(name: string): Column<Line> {
  // The run's own category comes first, and then that of the newest evaluation, as in filters.
  const cell = (line: Line) =>
    [line, ...Object.values(line.evaluations ?? {})].map((each) => each.categories?.[name]).find(Boolean) ?? (
      <span className="faint">—</span>
    );
  return { ...fieldFor("categories", name), title: name, width: 130, cell };
}

/** An output needs no column if its score says as much, or if it was NaN, which its score's cell says. */
const needsColumn = (line: Line, key: string) =>
  !isShownAsScore(line, key) && !(line.notes?.[key] && (line.outputs as Record<string, unknown>)[key] === null);

const statusOf = (line: Line) => (evaluationErrors(line).length > 0 ? "failed" : line.status);
const errorOf = (line: Line) => [line.error, ...evaluationErrors(line)].filter(Boolean).join("; ");

/** The columns that these lines fill, with the scores of the `appended` evaluations. */
export function lineColumns(lines: Line[], appended: Run[], open: (line: Line) => void): Column<Line>[] {
  const scores = distinct(lines.flatMap((line) => keysOf(line.scores)));
  const outputs = distinct(lines.flatMap((line) => keysOf(line.outputs).filter((key) => needsColumn(line, key))));
  const columns: Column<Line>[] = [
    {
      id: "number",
      title: "Line",
      width: 68,
      sortable: true,
      cell: (line) => (
        <button type="button" className="link" aria-label={`Open line ${line.number}`} onClick={() => open(line)}>
          {line.number}
        </button>
      ),
    },
    { id: "status", title: "Status", width: 100, sortable: true, cell: (line) => <Status status={statusOf(line)} /> },
    ...distinct(lines.flatMap((line) => keysOf(line.inputs))).map((key) => valueColumn("inputs", key)),
    ...outputs.map((key) => valueColumn("outputs", key)),
  ];
  if (lines.some((line) => line.outputs !== null && keysOf(line.outputs).length === 0)) {
    const cell = (line: Line) => <JsonView brief json={exact(line, "outputs")} />;
    columns.push({ id: "outputs", title: "outputs", width: 220, grow: 1, sortable: true, cell });
  }
  columns.push(...scores.map((name) => scoreColumn(name, name, (line) => line)));
  for (const { run_id, name: runName, directions } of appended) {
    const of = (line: Line) => line.evaluations?.[run_id];
    for (const name of distinct([...keysOf(directions), ...lines.flatMap((line) => keysOf(of(line)?.scores))])) {
      const column = scoreColumn(name, runName.includes(name) ? name : `${name} (${runName})`, of);
      // The server sorts by the first score of a name.
      const repeats = columns.some((each) => each.id === column.id);
      columns.push(repeats ? { ...column, id: run_id + name, sortable: false } : column);
    }
  }
  const verdicts = lines.flatMap((line) => [line, ...Object.values(line.evaluations ?? {})]);
  columns.push(...distinct(verdicts.flatMap((each) => keysOf(each.categories))).map(categoryColumn));
  if (lines.some(errorOf)) {
    const cell = (line: Line) => (
      <span className={statusOf(line) === "failed" ? "line-error danger" : "line-error muted"}>{errorOf(line)}</span>
    );
    columns.push({ id: "error", title: "Error", width: 240, grow: 1, sortable: true, cell });
  }
  return columns;
}
