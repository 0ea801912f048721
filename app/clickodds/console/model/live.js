import { get, modelLink, modelPath, poll } from "../api.js";
import { bar, card, empty, fill, h, hint, notice, pill, table, tile } from "../dom.js";
import { count, fixed, moment, percent, rough, share } from "../format.js";
import { between, reading } from "./traffic.js";

const SVG = "http://www.w3.org/2000/svg";
const POINTS = 60;

function sparkline(values) {
  const [chart, line] = ["svg", "polyline"].map((tag) => document.createElementNS(SVG, tag));
  const top = 1.2 * Math.max(...values.filter(Number.isFinite)) || 1;
  const points = values.flatMap((value, i) => (Number.isFinite(value) ? [`${i},${1 - value / top}`] : []));
  line.setAttribute("points", points.join(" "));
  const attributes = {
    class: "spark",
    viewBox: `0 0 ${Math.max(10, values.length - 1)} 1`,
    preserveAspectRatio: "none",
    "aria-hidden": true,
  };
  for (const [name, value] of Object.entries(attributes)) chart.setAttribute(name, value);
  return fill(chart, line);
}

function tiles(rates, drift) {
  const now = rates.at(-1) ?? {};
  const trend = (name) => sparkline(rates.map((one) => one[name]));
  const slowest = Number.isFinite(now.slowest)
    ? `99% took under ${rough(now.slowest)} ms.`
    : "No requests just now.";
  const means = [
    ["Lately", drift.score.mean],
    ["In training", drift.score.training_mean],
  ].filter(([, mean]) => mean !== null);
  return [
    tile(
      "Requests a second",
      rough(now.requests),
      hint(rates.length ? `${rough(now.rows)} rows a second.` : "Listening…"),
      trend("requests"),
    ),
    tile("Mean latency, ms", rough(now.latency), hint(slowest), trend("latency")),
    tile(
      "Mean prediction",
      percent(now.prediction),
      hint(means.map(([when, mean]) => `${when} ${percent(mean)}. `)),
      trend("prediction"),
    ),
  ];
}

function driftCard(drift) {
  if (!drift.rows) {
    const link = h("a.button", { href: modelLink(drift.model, "try") }, "Get a request to send");
    return empty(
      "No traffic yet",
      `Once version ${drift.version} scores some rows, they are compared here with its training rows.`,
      link,
    );
  }
  function status({ psi, drifted }) {
    if (drifted) return pill("warn", "Drifted");
    if (psi === null || drift.rows < 200) return psi !== null && pill("soft", "Few rows");
    return psi < 0.1 ? pill("good", "Steady") : pill("info", "Shifting");
  }
  const shift = (one) => [status(one), fixed(one.psi, 3), bar(one.psi / 0.5)];
  const rate = (now, expected) => [share(now), expected !== null && h("span.soft", ` / ${share(expected)}`)];
  const columns = drift.columns
    .toSorted((a, b) => b.psi - a.psi)
    .map((one) => [
      one.name,
      ...shift(one),
      rate(one.missing_rate, one.training_missing_rate),
      rate(one.unseen_rate, one.expected_unseen_rate),
    ]);
  return card(
    "Drift from the training rows",
    table(
      ["Column", "", "#PSI", "", "#Missing / expected", "#Unseen / expected"],
      [[h("strong", "The prediction"), ...shift(drift.score), "", ""], ...columns],
    ),
    hint(
      `From ${count(drift.rows)} rows sampled since ${moment(drift.since)}. A population stability index (PSI) above 0.25 is a large shift.`,
    ),
  );
}

export function liveTab({ model, version, signal }) {
  const [trouble, figures, drifts] = [h(".optional"), h(".grid.tiles"), h("", hint("Listening…"))];
  const rates = [];
  let last;
  poll(signal, 1500, async () => {
    try {
      const [now, drift] = await Promise.all([
        reading(model.name),
        get(`${modelPath(model.name)}/drift?version=${version.version}`),
      ]);
      if (last && rates.push(between(last, now)) > POINTS) rates.shift();
      last = now;
      fill(figures, tiles(rates, drift));
      // Redrawing would take the keyboard's place, and a narrow table's scroll, from the reader.
      if (!drifts.contains(document.activeElement)) fill(drifts, driftCard(drift));
      fill(trouble);
    } catch (error) {
      fill(trouble, notice("warn", "These figures are not being updated", error.message));
    }
  });
  return [trouble, figures, drifts];
}
