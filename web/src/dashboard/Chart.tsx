import { type KeyboardEvent, type MouseEvent, useEffect, useEffectEvent, useRef, useState } from "react";
import type uPlot from "uplot";
import type { Api } from "../api/client";
import { moment } from "../ui/format";
import { filled, type Frame, hasBars, type Spot, spotNear } from "./frame";
import { createPlot, dataOf } from "./plot";
import { formatValue } from "./values";

interface ChartProps {
  panel: Api["Panel"];
  frame: Frame;
  onOpen: (spot: Spot) => void;
}

export function Swatch({ frame, series }: { frame: Frame; series: number }) {
  return <i className="swatch" style={{ background: `var(${frame.colours[series]})` }} />;
}

function Readout({ panel, frame, spot, x }: Omit<ChartProps, "onOpen"> & { spot: Spot; x: number }) {
  const point = frame.points[spot.series]?.[spot.at];
  const onLeft = spot.at >= frame.times.length / 2;
  return (
    point && (
      <>
        <span className="chart-rule" style={{ left: x }} />
        <div
          className="chart-readout"
          role="status"
          style={onLeft ? { right: `calc(100% - ${x - 8}px)` } : { left: x + 8 }}
        >
          {point.run_name && <strong className="clip">{point.run_name}</strong>}
          <span className="muted">{moment(frame.times[spot.at] ?? 0)}</span>
          {panel.series?.map(({ name }, series) => {
            const own = frame.points[series]?.[spot.at];
            return (
              own && (
                <span key={series} className={series === spot.series ? "row" : "row muted"}>
                  <Swatch frame={frame} series={series} />
                  <span className="grow clip">{name}</span>
                  {own.label && <span>{own.label}</span>}
                  <strong>{formatValue(own.value, panel.unit)}</strong>
                </span>
              )
            );
          })}
        </div>
      </>
    )
  );
}

/** Arrows move between the points and Enter opens one, as the pointer and a click do. */
export function Chart({ panel, frame, onOpen }: ChartProps) {
  const host = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  const drawn = useRef(frame);
  const [shown, setShown] = useState<{ spot: Spot; x: number }>();
  const create = useEffectEvent(() => createPlot(host.current!, panel, () => drawn.current));
  const shape = [panel.chart, hasBars(panel), panel.unit, frame.colours].join();
  useEffect(() => {
    drawn.current = frame;
    if (plot.current?.series.length === frame.heights.length + 1) plot.current.setData(dataOf(frame));
  }, [frame]);
  useEffect(() => {
    const made = (plot.current = create());
    const resizing = new ResizeObserver(([entry]) => entry && made.setSize(entry.contentRect));
    resizing.observe(host.current!);
    return () => {
      resizing.disconnect();
      made.destroy();
    };
  }, [shape]);

  const show = (spot: Spot) => setShown({ spot, x: plot.current!.valToPos(spot.at, "x", true) / devicePixelRatio });
  const under = ({ clientX, clientY }: MouseEvent) => {
    const { left, top } = plot.current!.over.getBoundingClientRect();
    const [x, y] = [plot.current!.posToVal(clientX - left, "x"), plot.current!.posToVal(clientY - top, "y")];
    return spotNear(frame, x, y, hasBars(panel));
  };
  const newest = () => spotNear(frame, frame.times.length, 0, false);
  const onKeyDown = (event: KeyboardEvent) => {
    const spot = shown?.spot ?? newest();
    const sideways = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const upwards = { ArrowDown: -1, ArrowUp: 1 }[event.key];
    if (event.key === "Enter") onOpen(spot);
    if (sideways) {
      const times = filled(frame);
      const at = times[times.indexOf(spot.at) + sideways] ?? spot.at;
      show(frame.points[spot.series]?.[at] ? { ...spot, at } : spotNear(frame, at, 0, false));
    }
    if (upwards) {
      const present = frame.points.flatMap((row, series) => (row[spot.at] ? series : []));
      show({ ...spot, series: present[present.indexOf(spot.series) + upwards] ?? spot.series });
    }
    if (sideways ?? upwards) event.preventDefault();
  };
  return (
    <div
      className="chart"
      role="application"
      aria-label={`Chart of ${panel.title}`}
      tabIndex={0}
      onMouseMove={(event) => show(under(event))}
      onMouseLeave={() => setShown(undefined)}
      onFocus={() => shown ?? show(newest())}
      onBlur={() => setShown(undefined)}
      onClick={(event) => onOpen(under(event))}
      onKeyDown={onKeyDown}
    >
      <div ref={host} className="chart-canvas" />
      {shown && <Readout panel={panel} frame={frame} {...shown} />}
    </div>
  );
}
