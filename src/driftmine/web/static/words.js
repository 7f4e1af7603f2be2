// Numbers, times and patterns as people read them.

import { html } from "./dom.js";

const formatter = (options) => new Intl.NumberFormat("en", options).format;

export const whole = formatter();
export const brief = formatter({ notation: "compact", maximumSignificantDigits: 3 });
export const percent = formatter({ style: "percent", maximumSignificantDigits: 3 });

export const amount = (count, unit) => `${whole(count)} ${unit}${count === 1 ? "" : "s"}`;

export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);

/** An open end lies a microsecond after the newest time, which is not worth showing. */
export const momentText = ({ text }) => text.replace(/(\.\d{3})001/, "$1").replace(/\.000\b/, "");

export function rangeText({ start, end }) {
  const [from, to] = [start, end].map(momentText);
  const day = from.match(/^\S+ /)?.[0] ?? `${from} `;
  return `${from} to ${to.startsWith(day) ? to.slice(day.length) : to}`;
}

const UNITS = { ms: "millisecond", s: "second", m: "minute", h: "hour", d: "day", w: "week" };
Object.assign(UNITS, { mo: "month", y: "year" });

/** The length of a period, to follow "per". */
export function periodText(every) {
  const [, count, unit] = String(every).match(/(\d+)(\D*)/);
  return amount(Number(count), UNITS[unit] ?? "position").replace(/^1 /, "");
}

const joined = (parts, joint) =>
  parts.flatMap((part, i) => (i ? [html("span", { class: "joint" }, ` ${joint} `), part] : [part]));

/** A pattern's labels, with + within a step and → between steps. */
export function patternNodes(steps) {
  const label = (text) => html("bdi", { class: "label" }, text);
  return joined(
    steps.map((step) => joined(step.map(label), "+")),
    "→",
  ).flat();
}
