import type { Api } from "../api/client";

const PALETTE = Array.from({ length: 8 }, (_, at) => `--series-${at}`);

/** Panels rank their groups separately, so a name keeps its colour from an earlier panel wherever that is free. */
function paint({ panel_id, series = [] }: Api["Panel"], earlier: Map<string, string>): string[] {
  if (panel_id === "errors" && series.length === 1) return ["--series-error"];
  const free = new Set(PALETTE);
  const take = (colour?: string) => (colour && free.delete(colour) ? colour : undefined);
  const kept = series.map((each) => (each.other_groups ? "--series-other" : take(earlier.get(each.name))));
  return series.map(({ name }, at) => {
    const colour = kept[at] ?? take([...free][0]) ?? "--series-other";
    if (!earlier.has(name)) earlier.set(name, colour);
    return colour;
  });
}

/** For each series of a panel, the name of the CSS variable that holds its colour. */
export function coloursOf(panel: Api["Panel"], { panels }: Api["Dashboard"]): string[] {
  const earlier = new Map<string, string>();
  for (const each of panels.slice(0, panels.indexOf(panel))) paint(each, earlier);
  return paint(panel, earlier);
}
