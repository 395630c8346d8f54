import type { Api } from "../api/client";
import { duration } from "../ui/format";

const PLAIN = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

const figure = (value: number) => (Math.abs(value) < 1000 ? PLAIN : WHOLE).format(value);

/** `short` is for an axis. */
export function formatValue(value: number, unit: Api["Panel"]["unit"], short = false): string {
  const number = short ? (each: number) => COMPACT.format(each) : figure;
  if (unit === "ms") return short && value >= 1000 ? `${number(value / 1000)} s` : duration(value);
  if (unit === "usd") return `$${value >= 1 && !short ? value.toFixed(2) : number(value)}`;
  return unit === "share" ? `${number(100 * value)}%` : number(value);
}
