// The table of patterns, rules or changes.

import { byId, html } from "./dom.js";
import { get } from "./state.js";
import { patternNodes } from "./words.js";

const HEADINGS = {
  items: "Itemset",
  episode: "Episode",
  antecedent: "If",
  consequent: "Then",
  count: "Count",
  support: "Support",
  baseline_support: "Baseline",
  ratio: "Change",
  confidence: "Confidence",
  lift: "Lift",
  p_value: "p-value",
  delay: "Delay",
};

/** The one pattern that a row counts. A rule's is its two sides together. */
export const stepsOf = (row) => row.sides.flat();

const keyOf = (row) => JSON.stringify(row.sides);

function changeNode(text, { rose }) {
  const factor = { inf: "from 0", "0.00": "to 0" }[text] ?? `${text}×`;
  return html("span", { class: `change ${rose ? "rose" : "fell"}` }, rose ? "▲ " : "▼ ", factor);
}

function meter(share, kind) {
  return html(
    "span",
    { class: `meter ${kind}` },
    html("i", { style: { width: `${100 * share}%` } }),
  );
}

function cellNodes(name, text, row, metered, largest) {
  if (name === "ratio") return changeNode(text, row);
  if (!stepsOf(row).length && name.endsWith("support")) return "";
  return metered.includes(name) ? [text, meter(row[name] / largest, name)] : text;
}

function sideCell(steps, first) {
  if (!steps.length) return html("td", { class: "overall" }, "Overall rate");
  return html("td", {}, first ? html("button", {}, patternNodes(steps)) : patternNodes(steps));
}

byId("table").addEventListener("keydown", (event) => {
  const buttons = [...byId("table").querySelectorAll("td button")];
  const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const next = move && buttons[buttons.indexOf(event.target) + move];
  if (next) {
    event.preventDefault();
    next.focus();
  }
});

/** Mark the chosen row, which is the table's one stop for the Tab key. */
export function markRow(chosen) {
  for (const line of byId("table").querySelectorAll("tr:has(button)")) {
    const isChosen = line.dataset.key === keyOf(chosen);
    line.classList.toggle("chosen", isChosen);
    Object.assign(line.querySelector("button"), {
      tabIndex: isChosen ? 0 : -1,
      ariaPressed: isChosen,
    });
  }
}

/** The row that was chosen if it is still there, or else the first that has a pattern. */
export function rowToChoose(rows, chosen) {
  const same = chosen && rows.find((row) => keyOf(row) === keyOf(chosen));
  return same ?? rows.find((row) => stepsOf(row).length);
}

export function showEmpty(title, advice) {
  byId("table").replaceChildren(html("p", { class: "empty" }, html("b", {}, title), advice));
}

export function showTable({ sides, columns, rows }, footer, choose) {
  const metered = columns.includes("confidence") ? ["confidence"] : ["support", "baseline_support"];
  const shares = rows
    .filter((row) => stepsOf(row).length)
    .flatMap((row) => metered.map((name) => row[name] ?? 0));
  const largest = columns.includes("confidence") ? 1 : Math.max(...shares) || 1;
  const line = (row) =>
    html(
      "tr",
      { "data-key": keyOf(row), click: () => stepsOf(row).length && choose(row) },
      row.sides.map((steps, i) => sideCell(steps, i === 0)),
      columns.map((name, i) =>
        html(
          "td",
          { class: `number ${name}` },
          cellNodes(name, row.cells[i], row, metered, largest),
        ),
      ),
    );
  const heading = (name, kind) => html("th", { scope: "col", class: kind }, HEADINGS[name] ?? name);
  const headings = [
    sides.map((name) => heading(name, false)),
    columns.map((name) => heading(name, `number ${name}`)),
  ];
  const lines = rows.map(line);
  const parts = [html("thead", {}, html("tr", {}, headings)), html("tbody", {}, lines)];
  const focusedKey = document.activeElement.closest("#table tr")?.dataset.key;
  const focused = lines.find((one) => one.dataset.key === focusedKey);
  byId("table").replaceChildren(
    html("table", { class: get("view") }, parts),
    html("p", { class: "footer" }, footer),
  );
  focused?.querySelector("button").focus({ preventScroll: true });
}
