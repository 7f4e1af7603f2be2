// The forms. A control with a name is that choice of the state.

import { ask } from "./api.js";
import { byId, html } from "./dom.js";
import { BASELINE, change, cleared, get, getAll } from "./state.js";

const FILTERS = { containing: "with", excluding: "without" };

/** What else changes with a choice. */
function consequences(name, value) {
  if (name === "unit") return cleared("threshold");
  if (!value) return {};
  if (name === "last") return cleared("start", "end");
  if (name === "start" || name === "end") return cleared("last");
  return BASELINE.includes(name) ? { view: "changes" } : {};
}

document.addEventListener("submit", (event) => event.preventDefault());

document.addEventListener("change", ({ target: control }) => {
  const {
    name,
    dataset: { adds },
  } = control;
  const value = control.value.trim();
  if (adds && value) {
    change({ [adds]: [...new Set([...getAll(adds), value])] });
    control.value = "";
  } else if (name && control.reportValidity()) {
    change({ [name]: value, ...consequences(name, value) });
  }
});

for (const input of document.querySelectorAll("[data-adds]")) {
  input.addEventListener("focus", async () => {
    const labels = (await ask("labels"))?.labels;
    if (labels) byId("labels").replaceChildren(...labels.map((value) => html("option", { value })));
  });
}

function filterChip(name, label) {
  const click = () => {
    change({ [name]: getAll(name).filter((other) => other !== label) });
    document.querySelector(`[data-adds=${name}]`).focus();
  };
  return html(
    "button",
    { type: "button", class: "chip", title: "Remove this filter", click },
    html("span", { class: "joint" }, `${FILTERS[name]} `),
    html("bdi", {}, label),
    " ×",
  );
}

/** Bring the controls in line with the state, and hide those that do not apply. */
export function showControls(events) {
  for (const control of document.querySelectorAll("form [name]")) {
    if (control.type === "radio") control.checked = control.value === get(control.name);
    else if (control.dataset.shown !== get(control.name)) {
      control.value = control.dataset.shown = get(control.name); // others may be half typed
    }
  }
  for (const field of document.querySelectorAll(".field")) {
    const { for: source, views } = field.dataset;
    field.hidden = (source === "events" && !events) || views?.includes(get("view")) === false;
  }
  const limits = get("unit") === "min_count" ? { step: "1", max: "" } : { step: "any", max: "100" };
  Object.assign(document.querySelector("[name=threshold]"), limits);
  byId("filters").replaceChildren(
    ...Object.keys(FILTERS).flatMap((name) => getAll(name).map((label) => filterChip(name, label))),
  );
}
