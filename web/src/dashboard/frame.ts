// A panel's series, laid out on one x axis.
import type { Api } from "../api/client";
import { coloursOf } from "./colours";

export interface Frame {
  /** In Unix milliseconds: every step of the range, or each run's start. */
  times: number[];
  /** For each series, its point at each time. */
  points: (Api["Point"] | undefined)[][];
  /** For each series, how high it is drawn at each time. */
  heights: (number | null)[][];
  /** For each series, the CSS variable of its colour. */
  colours: string[];
}

/** A time of a frame, and the series that is meant there. */
export interface Spot {
  at: number;
  series: number;
}

const timeOf = (point: Api["Point"]) => Date.parse(point.time);

function steps({ since, until, step_seconds }: Api["Dashboard"]): number[] {
  const step = 1000 * step_seconds;
  const first = Math.floor(Date.parse(since) / step) * step;
  return Array.from({ length: Math.ceil((Date.parse(until) - first) / step) }, (_, at) => first + at * step);
}

/** Bars that do not add up cannot be stacked, and a step is too narrow to hold several, so they become lines. */
export const hasBars = ({ chart, stacked, series = [] }: Api["Panel"]) =>
  chart === "bar" && (stacked === true || series.length <= 1);

export function frameOf(panel: Api["Panel"], dashboard: Api["Dashboard"]): Frame {
  const { chart, stacked, series = [] } = panel;
  const runs = series.flatMap((each) => each.points).sort((a, b) => timeOf(a) - timeOf(b));
  const times = chart === "runs" ? runs.map(timeOf) : steps(dashboard);
  const points = series.map((each) => {
    if (chart === "runs") return runs.map((run) => (each.points.includes(run) ? run : undefined));
    const byTime = new Map(each.points.map((point) => [timeOf(point), point]));
    let last: Api["Point"] | undefined;
    // A size holds until it changes.
    return times.map((time) => (last = byTime.get(time) ?? (chart === "steps" ? last : undefined)));
  });
  const stackTop = (index: number, at: number) =>
    points.slice(0, index + 1).reduce((sum, row) => sum + (row[at]?.value ?? 0), 0);
  const heights = points.map((row, index) =>
    row.map((point, at) => (!point ? null : stacked ? stackTop(index, at) : point.value)),
  );
  return { times, points, heights, colours: coloursOf(panel, dashboard) };
}

/** The times at which any series has a point. */
export const filled = (frame: Frame) => frame.times.flatMap((_, at) => (frame.points.some((row) => row[at]) ? at : []));

const nearest = (choices: number[], distance: (choice: number) => number) =>
  choices.reduce((best, each) => (distance(each) < distance(best) ? each : best));

/** The point nearest to a place in the chart, so that a thin bar need not be hit exactly. */
export function spotNear(frame: Frame, x: number, y: number, stacked: boolean): Spot {
  const at = nearest(filled(frame), (each) => Math.abs(each - x));
  const present = frame.heights.flatMap((row, series) => (row[at] === null ? [] : series));
  const height = (series: number) => frame.heights[series]?.[at] ?? 0;
  const inside = stacked ? present.find((series) => y <= height(series)) : undefined;
  return { at, series: inside ?? nearest(present, (series) => Math.abs(height(series) - y)) };
}
