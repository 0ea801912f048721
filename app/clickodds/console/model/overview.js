import { get, modelLink, modelPath, request } from "../api.js";
import { bars, card, h, hint, latest, notice, tile } from "../dom.js";
import { fixed, percent, share, verdict } from "../format.js";
import { theme } from "../theme.js";

const MOST_COLUMNS = 12;
const PLOTS = {
  calibration: [
    "Calibration",
    "Points on the diagonal mean that the probabilities can be taken at face value.",
  ],
  roc: ["ROC curve", "The further it bows above the diagonal, the better the ranking."],
  data: ["The fit", "The rows, with the fitted curve or the decision boundary."],
  history: ["Training curves", "Loss, accuracy and AUC after each epoch."],
  path: ["Score against C", "How the strength of the penalty was chosen."],
};

const HEADLINES = [
  {
    title: "Ranking (AUC)",
    read: (report) => report.metrics.auc,
    format: (auc) => fixed(auc, 3),
    words: (auc, binary) =>
      `Puts ${binary ? "a click above a non-click" : "a row of a class above another"} ${percent(auc)} of the time.`,
  },
  {
    title: "Log loss",
    read: (report) => report.metrics.log_loss,
    format: (loss) => fixed(loss, 4),
    words: (_, __, { metrics: { normalized_entropy: ratio } }) =>
      ratio &&
      `${share(Math.abs(1 - ratio))} ${ratio <= 1 ? "lower" : "higher"} than always predicting the average.`,
  },
  {
    title: "Predicted / observed",
    read: (report) => report.metrics.predicted_over_observed,
    format: (ratio) => fixed(ratio, 3),
    words: (ratio) => `Predicts ${fixed(100 * ratio, 0)} clicks for every 100 that happen.`,
  },
  {
    title: "Accuracy",
    read: (report) => (report.click_rate === null ? report.metrics.accuracy : null),
    format: share,
    words: () => "Of rows get the right class.",
  },
  {
    title: "Click rate",
    read: (report) => report.click_rate,
    format: percent,
    words: () => "Of the impressions in the log were clicked.",
  },
];

function headlines(report, other) {
  return HEADLINES.filter(({ read }) => read(report) !== null).map(({ title, read, format, words }) => {
    const [now, before] = [read(report), other?.report ? read(other.report) : null];
    const beside = before !== null && hint(`Version ${other.version}: ${format(before)}`);
    return tile(title, format(now), h("p.small", words(now, report.click_rate !== null, report)), beside);
  });
}

function plot(version, kind, signal) {
  const [title, caption] = PLOTS[kind];
  const frame = h(".plot", hint("Drawing…"));
  const draw = latest(frame, "The plot could not be drawn", async () => {
    const image = await request(
      `${modelPath(version.model, version.version)}/plots/${kind}?theme=${theme()}`,
    );
    const src = URL.createObjectURL(await image.blob());
    return h("img", { src, alt: title, onload: () => URL.revokeObjectURL(src) });
  });
  addEventListener("themechange", draw, { signal });
  draw();
  return card(title, frame, hint(caption));
}

function gate(model, { version, reason, reason_code }) {
  const newest = model.versions[0];
  const [tone, words] = verdict(reason_code);
  const link = h("a", { href: modelLink(model.name, "overview", newest.version) }, "See why");
  const waiting =
    newest.version > version &&
    newest.version !== model.live_version &&
    verdict(newest.reason_code)[0] === "warn";
  return [
    waiting && h("p.notice.warn", `The newest version, ${newest.version}, was held back. `, link),
    reason
      ? notice(tone, words, reason)
      : model.name === "demo" &&
        notice("info", "A demo", "It was trained on made-up data, and answers until you train `default`."),
  ];
}

export async function overviewTab({ model, version, summary, signal }) {
  const { report } = version;
  if (!report)
    return [gate(model, summary), hint("It was converted from scikit-learn, so it has no report.")];
  const earlier = model.versions.find((one) => one.version < version.version)?.version;
  const live = model.live_version;
  const beside =
    version.version === live
      ? (model.previous_version ?? earlier)
      : live < version.version
        ? (live ?? earlier)
        : earlier;
  const other = beside && (await get(modelPath(model.name, beside)).catch(() => null));
  const important = Object.entries(report.importance).sort((a, b) => b[1] - a[1]);
  const rows =
    report.evaluated_on === "held_out"
      ? "rows held out from training"
      : "the training rows, which flatters it";
  const rest = important.length > MOST_COLUMNS ? ` The largest ${MOST_COLUMNS} of ${important.length}.` : "";
  return [
    gate(model, summary),
    h(".grid.tiles", headlines(report, other)),
    hint(`Measured on ${rows}.${other ? " Each version is measured on its own data." : ""}`),
    report.warnings.map((warning) => notice("warn", "Worth a look", warning)),
    card(
      "Important columns",
      bars(important.slice(0, MOST_COLUMNS), share),
      hint(`Each one's share of the variation in the score.${rest}`),
    ),
    h(
      ".grid",
      Object.keys(PLOTS)
        .filter((kind) => version.plots.includes(kind))
        .map((kind) => plot(version, kind, signal)),
    ),
  ];
}
