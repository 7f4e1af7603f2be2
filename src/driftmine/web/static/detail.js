// The chosen pattern: its trend, and where it happened.

import { Chart, perPeriod } from "./chart.js";
import { byId, html } from "./dom.js";
import { get } from "./state.js";
import { amount, brief, capitalised, patternNodes, percent, periodText, whole } from "./words.js";

const chart = new Chart(byId("trend"));

export const shadeTrend = (ranges) => chart.shade(ranges);

/** Name the pattern, or with no steps show that none is chosen. */
export function showPattern(steps) {
  byId("pattern").hidden = !steps;
  byId("no-pattern").hidden = Boolean(steps);
  byId("pattern-name").replaceChildren(...patternNodes(steps ?? []));
}

export function showTrend(answer, unit) {
  const { periods, every, length } = answer;
  const shares = get("scale") === "share";
  const height = (count, period) =>
    shares ? count / Math.max(period.total, 1) : perPeriod(count, period, length);
  const per = periods.length ? ` per ${periodText(every)}` : "";
  byId("trend-title").textContent = (shares ? "Share" : "Count") + per;
  chart.show({
    ...answer,
    format: shares ? percent : brief,
    heights: (period) => [height(period.count, period), height(period.count_max, period)],
    describe({ count, count_max: most, total }) {
      const counted = most > count ? `${whole(count)} to ${whole(most)}` : whole(count);
      const share = total && most === count ? ` · ${percent(count / total)}` : "";
      return `${counted} in ${amount(total, unit)}${share}`;
    },
  });
}

export function showExamples({ columns, rows, total, rolled }) {
  const where = rolled ? "not rolled up" : "in the interval";
  const some = rows.length < total ? `The newest ${rows.length} of ` : "";
  byId("examples-summary").textContent = total ? `${some}${whole(total)} ${where}` : "";
  const line = (tag, cells) =>
    html(
      "tr",
      {},
      cells.map((cell) => html(tag, {}, cell)),
    );
  const none = rolled
    ? "Rolled-up windows keep their counts, but not their baskets."
    : "It does not occur in the interval.";
  byId("examples").replaceChildren(
    total
      ? html(
          "table",
          {},
          html("thead", {}, line("th", columns.map(capitalised))),
          html(
            "tbody",
            {},
            rows.map((cells) => line("td", cells)),
          ),
        )
      : html("p", { class: "empty" }, none),
  );
}
