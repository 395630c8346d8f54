// How uPlot draws a frame. The x values are indexes into it, so steps and runs are both evenly spaced.
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import type { Api } from "../api/client";
import { type Frame, hasBars } from "./frame";
import { formatValue } from "./values";

const FONT = '"Inter Variable", system-ui, sans-serif';
const CLOCK = new Intl.DateTimeFormat(undefined, { hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
const DATE = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
// Steps of a day start at midnight in UTC.
const UTC_DATE = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", timeZone: "UTC" });
const DAY_MS = 86_400_000;
const LABEL_WIDTH = 26;

export const dataOf = (frame: Frame): uPlot.AlignedData => [
  frame.times.map((_, at) => at),
  // The tallest of a stack is drawn first.
  ...[...frame.heights].reverse(),
];

function timeLabels({ times }: Frame, ticks: number[]): string[] {
  const long = (times.at(-1) ?? 0) - (times[0] ?? 0) > 2 * DAY_MS;
  const format = !long ? CLOCK : times.every((time) => time % DAY_MS === 0) ? UTC_DATE : DATE;
  const labels = ticks.map((at) => (times[at] === undefined ? "" : format.format(times[at])));
  return labels.map((label, at) => (label === labels[at - 1] ? "" : label));
}

/** It includes zero, and both its ends and its middle are round. Whole values get a whole middle. */
function roundRange(least: number, most: number, { heights }: Frame): [number, number] {
  const whole = heights.every((row) => row.every((height) => Number.isInteger(height ?? 0)));
  const roundUp = (value: number) => {
    if (value <= 0) return 0;
    const power = 10 ** Math.floor(Math.log10(value));
    const ends = [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10].map((each) => Number((each * power).toPrecision(2)));
    return ends.find((end) => end >= value && (!whole || end === 1 || end % 2 === 0)) ?? value;
  };
  return least < 0 ? [-roundUp(-least), roundUp(most)] : [0, roundUp(most) || 1];
}

/** Writes each run's dataset version over its point, where there is room. */
function markVersions(plot: uPlot, frame: Frame, colour: string) {
  const { ctx } = plot;
  ctx.save();
  Object.assign(ctx, { font: `${11 * devicePixelRatio}px ${FONT}`, fillStyle: colour });
  Object.assign(ctx, { textAlign: "center", textBaseline: "bottom" });
  for (const row of frame.points) {
    let free = 0;
    row.forEach((point, at) => {
      const x = plot.valToPos(at, "x", true);
      if (!point?.label || x < free) return;
      ctx.fillText(point.label, x, plot.valToPos(point.value, "y", true) - 6 * devicePixelRatio);
      free = x + LABEL_WIDTH * devicePixelRatio;
    });
  }
  ctx.restore();
}

export function createPlot(host: HTMLElement, panel: Api["Panel"], frame: () => Frame): uPlot {
  const css = (name: string) => getComputedStyle(host).getPropertyValue(name);
  const series = frame()
    .colours.map(css)
    .map((colour): uPlot.Series => {
      if (hasBars(panel)) {
        return { fill: colour, width: 0, paths: uPlot.paths.bars!({ size: [0.72, 28] }), points: { show: false } };
      }
      const paths = panel.chart === "steps" ? uPlot.paths.stepped!({ align: 1 }) : uPlot.paths.linear!();
      const points = { show: true, size: panel.chart === "runs" ? 7 : 3.5, width: 0, fill: colour };
      return { stroke: colour, width: 1.5, paths, spanGaps: panel.chart === "runs", points };
    });
  const axis = { stroke: css("--axis"), font: `11px ${FONT}`, ticks: { show: false } };
  const options: uPlot.Options = {
    width: host.clientWidth,
    height: host.clientHeight,
    padding: [panel.chart === "runs" ? 20 : 8, 12, 0, 0],
    legend: { show: false },
    cursor: { show: false },
    scales: {
      x: { time: false, range: () => [-0.5, frame().times.length - 0.5] },
      y: { range: (_, least, most) => roundRange(least, most, frame()) },
    },
    axes: [
      {
        ...axis,
        size: 24,
        space: 64,
        incrs: [1, 2, 4, 5, 8, 10, 15, 20, 30, 50, 100],
        grid: { show: false },
        values: (_, ticks) => timeLabels(frame(), ticks),
      },
      {
        ...axis,
        size: panel.unit === "usd" ? 64 : 50,
        splits: (_, __, least, most) => (least < 0 && most > 0 ? [least, 0, most] : [least, (least + most) / 2, most]),
        grid: { stroke: css("--grid-line"), width: 1 },
        values: (_, ticks) => ticks.map((tick) => formatValue(tick, panel.unit, true)),
      },
    ],
    series: [{}, ...series.reverse()],
    hooks: { draw: [(plot) => markVersions(plot, frame(), css("--axis"))] },
  };
  return new uPlot(options, dataOf(frame()), host);
}
