// Asks the server whenever a choice or the data changes, and hands each answer to its panel.

import { ask, forget, isBusy } from "./api.js";
import { showControls } from "./controls.js";
import { shadeTrend, showExamples, showPattern, showTrend } from "./detail.js";
import { byId, html, showNotes } from "./dom.js";
import { markRow, rowToChoose, showEmpty, showTable, stepsOf } from "./results.js";
import * as state from "./state.js";
import { isDragging, showSelection, showTimeline } from "./timeline.js";
import { amount, whole } from "./words.js";

const FOLLOW_EVERY = 1000; // milliseconds
const NARROW = matchMedia("(max-width: 1000px)");

let source = null;
let chosenRow = null;
const asked = new Map(); // for each question, its last options and the promise of their answer

const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

/** As `ask`, but a question is not put again while its options and the data stay the same. */
async function answerTo(question, options, panel) {
  const last = asked.get(question);
  const isNew = !same(last?.options, options);
  const entry =
    isNew || last.source !== source ? { options, source, promise: ask(question, options) } : last;
  asked.set(question, entry);
  if (panel && isNew) byId(panel).ariaBusy = true; // following a store dims nothing
  const answer = await entry.promise;
  if (asked.get(question) !== entry) return null;
  if (panel) byId(panel).ariaBusy = null;
  if (answer.error) asked.delete(question);
  return answer;
}

function dropAnswer(question, panel) {
  forget(question);
  asked.delete(question);
  byId(panel).ariaBusy = null;
}

/** What totals count. */
function unit() {
  const measure = state.get("view") === "rules" ? "head" : state.get("measure");
  return source.events ? ({ windows: "window", keys: "key" }[measure] ?? "step") : "basket";
}

async function refresh() {
  showControls(source.events);
  if (!same(asked.get("table")?.options, state.tableOptions(source.events))) {
    dropAnswer("table", "results"); // or the next questions would wait for its search
  }
  const [timeline, selection] = await Promise.all([
    answerTo("timeline", state.zoomOptions(), "when"),
    answerTo("selection", state.selectionOptions(source.events)),
  ]);
  if (!timeline || !selection) return;
  if (!timeline.error) showTimeline(timeline, source.events ? "step" : "basket");
  shadeTrend(showSelection(selection));
  showNotes("when-notes", selection.notes ?? [], timeline.error ?? selection.error);
  byId("summary").textContent = selection.error ? "" : summary(selection);
  const obstacle = obstacleIn(selection, timeline);
  if (!obstacle) return refreshTable(selection);
  dropAnswer("table", "results");
  showNotes("table-notes", []);
  showNoRows(...obstacle);
}

const comparedWith = ({ baseline }) => (state.get("view") === "changes" ? baseline : null);
const isExact = (selection) => selection.interval.exact && comparedWith(selection)?.exact !== false;

function summary(selection) {
  const baseline = comparedWith(selection);
  const against = baseline ? ` against ${whole(baseline.total)}` : "";
  const quality = isExact(selection) ? "exact counts" : "counts with bounds";
  return `${amount(selection.interval.total, unit())}${against} · ${quality}`;
}

/** Why there is nothing to search, if so. */
function obstacleIn({ error, interval, baseline }, timeline) {
  if (error) return ["No answer", "See the message under the timeline."];
  if (timeline.whole?.total === 0) return ["No data yet", "Patterns appear here as data arrives."];
  if (state.get("view") !== "changes") {
    return (
      !interval.total && ["Nothing happened in this interval", "Choose another on the timeline."]
    );
  }
  if (!baseline || !state.hasAny(state.INTERVAL)) {
    return ["What changed, and when?", "Drag over an interval to compare it with all before it."];
  }
  return (
    !baseline.total && ["The baseline is empty", "Drag over a second interval to compare with."]
  );
}

async function refreshTable(selection) {
  const answer = await answerTo("table", state.tableOptions(source.events), "results");
  if (!answer) return;
  const notes = (answer.notes ?? []).filter((note) => !selection.notes.includes(note));
  showNotes("table-notes", notes, answer.error);
  const view = state.get("view");
  if (answer.error) return showNoRows("No answer", "Change the choices above.");
  if (!answer.rows.length) {
    return view === "changes"
      ? showNoRows(
          "No significant change",
          "The interval is within the baseline's usual variation.",
        )
      : showNoRows(`No ${view} here`, "Try a lower threshold, fewer filters or a longer interval.");
  }
  showTable(answer, footer(answer, selection), (row) => {
    choose(row);
    if (NARROW.matches) byId("detail").scrollIntoView();
  });
  byId("download").disabled = false;
  await choose(rowToChoose(answer.rows, chosenRow));
}

function footer({ rows, more }, selection) {
  if (more) return `The first ${rows.length} rows. The CSV has them all.`;
  if (state.get("view") === "changes") {
    const bounds = isExact(selection) ? "" : " In rolled-up windows, counts are lower bounds.";
    return `Significant changes, the most important first.${bounds}`;
  }
  return Number(state.get("threshold"))
    ? amount(rows.length, "row")
    : "A first look at the most informative. Set a threshold to list them all.";
}

function showNoRows(title, advice) {
  showEmpty(title, advice);
  byId("download").disabled = true;
  dropAnswer("pattern", "detail");
  showPattern(null);
}

async function choose(row) {
  if (!row) return showPattern(null);
  chosenRow = row;
  markRow(row);
  const steps = source.events ? stepsOf(row) : [stepsOf(row).flat()];
  showPattern(steps);
  const answer = await answerTo(
    "pattern",
    {
      ...state.selectionOptions(source.events),
      ...state.zoomOptions(),
      steps: steps.map((step) => step.map(state.plainLabel)),
    },
    "detail",
  );
  if (!answer) return;
  showNotes("pattern-notes", [], answer.error);
  byId("pattern").classList.toggle("failed", Boolean(answer.error));
  if (answer.error) return;
  showTrend(answer, unit());
  showExamples(answer.examples);
}

async function download() {
  const name = `${source.name.replace(/\..*/, "")}-${state.get("view")}.csv`;
  byId("results").ariaBusy = true;
  const answer = await ask("csv", state.tableOptions(source.events));
  if (!answer) return;
  byId("results").ariaBusy = null;
  if (answer.error) return showNotes("table-notes", [], answer.error);
  const href = URL.createObjectURL(answer.file);
  html("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/** Look for new data in a store, and for a server that has gone or come back. */
async function follow() {
  if (!source || !(document.hidden || isBusy() || isDragging())) {
    const now = await ask("source");
    const wasLost = byId("live").className === "lost";
    const text = now.error ?? (now.revision === null ? "" : "Following the store");
    if (byId("live").textContent !== text) byId("live").textContent = text;
    Object.assign(byId("live"), { hidden: !text, className: now.error ? "lost" : "" });
    if (!now.error && (wasLost || !same(now, source))) {
      source = now;
      state.setDefaults(source.span);
      byId("name").textContent = source.name;
      document.title = `${source.name} · driftmine`;
      await refresh();
    }
  }
  setTimeout(follow, FOLLOW_EVERY);
}

addEventListener("hashchange", () => source && refresh());
byId("download").addEventListener("click", download);
follow();
