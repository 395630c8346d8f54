import { Ellipsis, Pencil, Trash2 } from "lucide-react";
import { memo, useMemo } from "react";
import { useNavigate } from "react-router";
import type { Api } from "../api/client";
import { useExperiment, useMayWrite } from "../shell/ExperimentPage";
import { datasetUrl, experimentUrl } from "../shell/links";
import { IconButton } from "../ui/controls";
import { useUrlState } from "../ui/hooks";
import { plural } from "../ui/format";
import { Menu, MenuItem } from "../ui/Menu";
import { Problem } from "../ui/states";
import { Chart, Swatch } from "./Chart";
import { frameOf, type Spot } from "./frame";
import { formatValue } from "./values";

const HINTS: Partial<Record<string, string>> = {
  cost: "No priced model calls in this range",
  feedback: "No feedback with a number, true or false in this range. Add some to a trace, or call evalog.log_feedback.",
  scores: "No scores with a number, true or false in this range. A scoring rule judges a sample of live traces.",
  captured: "No records were captured by a rule in this range",
  growth: "This experiment's datasets have no records yet",
  runs: "No run logged a metric in this range",
};

/** A group can be named by a whole question. Names often differ only at one end, so both ends stay. */
const shortened = (name: string) => (name.length > 80 ? `${name.slice(0, 50)}…${name.slice(-25)}` : name);

function urlBehind(
  experiment: Api["Experiment"],
  dashboard: Api["Dashboard"],
  series: Api["Series"],
  point: Api["Point"],
) {
  const home = experimentUrl(experiment);
  if (point.run_id) return `${home}/runs/${point.run_id}`;
  if (series.dataset_id) return `${datasetUrl(experiment, series.dataset_id)}/history`;
  if (!series.trace_filter) return series.other_groups ? `${home}/datasets` : `${home}/runs`;
  // The first and the last step may be cut by the range.
  const start = Date.parse(point.time);
  const since = new Date(Math.max(start, Date.parse(dashboard.since))).toJSON();
  const until = new Date(Math.min(start + 1000 * dashboard.step_seconds, Date.parse(dashboard.until))).toJSON();
  return `${home}/traces?${new URLSearchParams({ range: "custom", since, until, filter: series.trace_filter })}`;
}

function PanelMenu({ panel }: { panel: Api["Panel"] }) {
  const [, setParams] = useUrlState();
  if (!useMayWrite()) return null;
  const opens = (dialog: string) => () => setParams({ dialog, panel: panel.panel_id });
  return (
    <Menu trigger={<IconButton label="Panel actions" icon={Ellipsis} />}>
      <MenuItem icon={Pencil} onSelect={opens("edit")}>
        Edit
      </MenuItem>
      <MenuItem icon={Trash2} onSelect={opens("remove")}>
        Remove
      </MenuItem>
    </Menu>
  );
}

export const PanelCard = memo(function PanelCard(props: { panel: Api["Panel"]; dashboard: Api["Dashboard"] }) {
  const { panel, dashboard } = props;
  const { series = [], value } = panel;
  const experiment = useExperiment();
  const navigate = useNavigate();
  const frame = useMemo(() => frameOf(panel, dashboard), [panel, dashboard]);
  const open = (spot: Spot) => {
    const [chosen, point] = [series[spot.series], frame.points[spot.series]?.[spot.at]];
    if (chosen && point) void navigate(urlBehind(experiment, dashboard, chosen, point));
  };
  const named = series.length > 1 || series[0]?.name !== panel.title;
  return (
    <section className="panel" aria-label={panel.title}>
      <header className="row">
        <h3 className="grow clip" title={panel.title}>
          {panel.title}
        </h3>
        {panel.settings && <PanelMenu panel={panel} />}
      </header>
      <p className="panel-figure">
        <strong>{typeof value === "number" ? formatValue(value, panel.unit) : "–"}</strong>
        {typeof value === "number" && <span className="faint">{panel.summary}</span>}
      </p>
      {panel.note && <p className="muted panel-note">{panel.note}</p>}
      {!!panel.unchecked_traces && (
        <p className="muted panel-note">
          Calls with no price were not counted in {plural(panel.unchecked_traces, "older trace")}
        </p>
      )}
      <Problem error={panel.error ? { message: panel.error } : null} />
      {series.length > 0 && <Chart panel={panel} frame={frame} onOpen={open} />}
      {series.length === 0 && !panel.error && (
        <p className="panel-empty faint">{HINTS[panel.panel_id] ?? "Nothing in this range"}</p>
      )}
      <ul className="legend muted">
        {named &&
          series.map(({ name }, index) => (
            <li key={index} title={name}>
              <Swatch frame={frame} series={index} />
              <span>{shortened(name)}</span>
            </li>
          ))}
      </ul>
    </section>
  );
});
