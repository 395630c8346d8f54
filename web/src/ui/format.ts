const NUMBER = new Intl.NumberFormat("en");
const TWO_DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const RELATIVE = new Intl.RelativeTimeFormat("en", { style: "narrow" });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });

export const count = (number: number) => NUMBER.format(number);
export const plural = (number: number, noun: string) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const moment = (time: string | number) => MOMENT.format(new Date(time));

/** However cheap a call is, two significant digits of its cost show. */
export const cost = (dollars: number) =>
  `$${dollars < 0.001 ? TWO_DIGITS.format(dollars) : dollars.toFixed(dollars < 1 ? 4 : 2)}`;

export const duration = (milliseconds: number) =>
  milliseconds < 1000
    ? `${Number(milliseconds.toPrecision(milliseconds < 1 ? 2 : 3))} ms`
    : `${(milliseconds / 1000).toFixed(2)} s`;

export function ago(time: string): string {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  if (minutes < -1 || minutes >= 30 * 1440) return DAY.format(new Date(time));
  if (minutes < 1) return "just now";
  if (minutes < 60) return RELATIVE.format(-minutes, "minute");
  if (minutes < 1440) return RELATIVE.format(-Math.floor(minutes / 60), "hour");
  return RELATIVE.format(-Math.floor(minutes / 1440), "day");
}

/** The server's messages start in lower case, to follow "error:" on a terminal. */
export const sentence = (text: string) => text.replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase());
