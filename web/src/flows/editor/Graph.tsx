import { graphlib, layout } from "@dagrejs/dagre";
import { Code, LogIn, LogOut, type LucideIcon, MessageSquareText, Sigma, Sparkles } from "lucide-react";
import { useLayoutEffect, useRef, useState } from "react";
import type { Dag } from "./dag";

type Point = { x: number; y: number };

const [WIDTH, HEIGHT] = [164, 38];
// Past this the names cannot be read, so a wider graph scrolls.
const SMALLEST_ZOOM = 0.65;
const ICONS: Record<string, LucideIcon> = { python: Code, prompt: MessageSquareText };

/** Leaves and reaches each point vertically. */
const curve = (points: Point[]) =>
  points
    .map(({ x, y }, index) => {
      const from = points[index - 1];
      return from ? `C${from.x} ${(from.y + y) / 2} ${x} ${(from.y + y) / 2} ${x} ${y}` : `M${x} ${y}`;
    })
    .join("");

/** `selected` is "inputs", "outputs" or "node:NAME". */
export function Graph({ dag, selected, onSelect }: { dag: Dag; selected: string; onSelect: (id: string) => void }) {
  const canvas = useRef<HTMLDivElement>(null);
  const [room, setRoom] = useState(Infinity);
  useLayoutEffect(() => {
    const resizes = new ResizeObserver(([entry]) => entry && setRoom(entry.contentRect.width));
    if (canvas.current) resizes.observe(canvas.current);
    return () => resizes.disconnect();
  }, []);
  const boxes = [
    { id: "inputs", title: "Inputs", icon: LogIn, reads: [] },
    ...dag.nodes.map(({ name, type, aggregation, reads }) => ({
      id: `node:${name}`,
      title: name,
      icon: aggregation ? Sigma : (ICONS[type] ?? Sparkles),
      reads,
    })),
    { id: "outputs", title: "Outputs", icon: LogOut, reads: dag.outputsRead },
  ];
  const graph = new graphlib.Graph().setGraph({ nodesep: 20, ranksep: 44, marginx: 16, marginy: 24 });
  for (const { id } of boxes) graph.setNode(id, { width: WIDTH, height: HEIGHT });
  for (const { id, reads } of boxes) {
    const sources = reads.map((name) => (name === "inputs" ? name : `node:${name}`));
    for (const source of sources) if (source !== id && graph.hasNode(source)) graph.setEdge(source, id, {});
  }
  layout(graph);
  const { width, height } = graph.graph() as { width: number; height: number };
  const centre = (id: string) => graph.node(id) as Point;
  const zoom = Math.min(1, Math.max(room / width, SMALLEST_ZOOM));
  return (
    <div ref={canvas} className="grow scrolls flow-canvas">
      <div className="flow-graph" role="group" aria-label="Graph" style={{ width, height, zoom }}>
        <svg width={width} height={height} aria-hidden>
          {graph.edges().map(({ v, w }) => {
            const [from, to] = [centre(v), centre(w)];
            const between = (graph.edge(v, w) as { points: Point[] }).points.slice(2, -2);
            const end = { x: to.x, y: to.y - HEIGHT / 2 - 1 };
            const line = curve([{ x: from.x, y: from.y + HEIGHT / 2 }, ...between, end]);
            const tone = selected === v || selected === w ? "accent" : "faint";
            return <path key={`${v} ${w}`} className={tone} d={`${line}m-4 -5l4 5l4 -5`} />;
          })}
        </svg>
        {boxes.map(({ id, title, icon: Icon }, index) => (
          <button
            key={index}
            type="button"
            className={id.startsWith("node:") ? "row" : "row terminal"}
            title={title}
            aria-pressed={id === selected}
            style={{ left: centre(id).x - WIDTH / 2, top: centre(id).y - HEIGHT / 2, width: WIDTH, height: HEIGHT }}
            onClick={() => onSelect(id)}
          >
            <Icon />
            <span className="clip">{title}</span>
          </button>
        ))}
      </div>
    </div>
  );
}
