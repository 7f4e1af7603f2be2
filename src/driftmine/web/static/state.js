// All that the user has chosen lives in the address, so Back, reloading and bookmarks work.

const DEFAULTS = {
  view: "patterns",
  unit: "min_support",
  kind: "all",
  sort: "count",
  min_len: "2",
  measure: "total",
  scale: "count",
};
const LISTS = ["containing", "excluding"];

export const INTERVAL = ["start", "end", "last"];
export const BASELINE = ["baseline_start", "baseline_end"];
export const ZOOM = ["zoom_start", "zoom_end"];

const address = () => new URLSearchParams(location.hash.slice(1));

/** The value of a choice, which is "" where none is made. */
export const get = (name) => address().get(name) ?? DEFAULTS[name] ?? "";
export const getAll = (name) => address().getAll(name);
export const hasAny = (names) => names.some(get);
export const cleared = (...names) => Object.fromEntries(names.flat().map((name) => [name, ""]));

export function setDefaults(values) {
  for (const [name, value] of Object.entries(values)) DEFAULTS[name] = String(value);
}

export function change(values) {
  const choices = address();
  for (const [name, value] of Object.entries(values)) {
    choices.delete(name);
    if (value === (DEFAULTS[name] ?? "")) continue;
    for (const one of [value].flat()) choices.append(name, one);
  }
  if (`${choices}` === `${address()}`) return;
  history.pushState(null, "", `#${choices}`); // assigning an empty hash would scroll to the top
  dispatchEvent(new Event("hashchange"));
}

function given(names, convert = String) {
  return Object.fromEntries(names.filter(get).map((name) => [name, convert(get(name))]));
}

/** A label as it is in the data. One that could be misread is shown as a JSON string. */
export function plainLabel(shown) {
  try {
    return shown.startsWith('"') ? JSON.parse(shown) : shown;
  } catch {
    return shown;
  }
}

export function zoomOptions() {
  const { zoom_start: start, zoom_end: end } = given(ZOOM);
  return { zoom: { start, end } };
}

/** With no interval chosen, it is what the timeline shows. */
export function selectionOptions(events) {
  const interval = hasAny(INTERVAL) ? given(INTERVAL) : zoomOptions().zoom;
  const span = events && { ...given(["within", "measure"]), ...given(["width"], Number) };
  return { ...interval, ...given(["view", ...BASELINE]), ...span };
}

export function tableOptions(events) {
  const options = {
    ...selectionOptions(events),
    ...given(["kind", "sort"]),
    ...given(["min_len", "max_len"], Number),
    ...Object.fromEntries(LISTS.map((name) => [name, getAll(name).map(plainLabel)])),
  };
  const threshold = Number(get("threshold"));
  if (threshold && get("unit") === "min_count") options.min_count = threshold;
  else if (threshold) options.min_support = Number((threshold / 100).toPrecision(12));
  return options;
}
