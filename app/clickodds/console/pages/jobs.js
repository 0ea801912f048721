import { get, modelLink, poll, request } from "../api.js";
import { button, card, empty, fill, h, hint, notice, pill, prose, table } from "../dom.js";
import { moment, verdict } from "../format.js";

const STAGES = [
  "queued",
  "reading",
  "encoding",
  "tuning",
  "scaling",
  "fitting",
  "evaluating",
  "refitting",
  "checking",
  "saving",
];
const UNFINISHED = ["queued", "running"];
const capital = (word) => word[0].toUpperCase() + word.slice(1);

function outcome(job) {
  if (job.state === "succeeded")
    return job.promoted ? pill("good", "Went live") : pill(...verdict(job.reason_code));
  return pill({ failed: "bad", running: "info" }[job.state] ?? "soft", capital(job.state));
}

export async function jobsPage({ signal }) {
  const list = h("");
  let shown;
  async function draw() {
    const { jobs } = await get("jobs?limit=50");
    if (shown === JSON.stringify(jobs)) return;
    shown = JSON.stringify(jobs);
    const rows = jobs.map((job) => [
      h("a.nowrap", { href: `#/jobs/${job.id}` }, moment(job.created_at)),
      job.model,
      outcome(job),
      job.version ?? "",
      h("p.soft.small.reason", prose(job.error ?? job.reason ?? job.stage ?? "")),
    ]);
    const none = empty(
      "No jobs yet",
      "Each training run is listed here.",
      h("a.button.primary", { href: "#/train" }, "Train a model"),
    );
    fill(list, rows.length ? card(null, table(["Sent", "Model", "Outcome", "#Version", "Why"], rows)) : none);
  }
  await draw();
  poll(signal, 2000, () => draw().catch(() => false));
  return [h("h1", "Jobs"), list];
}

function ending(job) {
  const again = h("a.button", { href: `#/train?model=${encodeURIComponent(job.model)}` }, "Train again");
  if (job.state === "cancelled") return [notice("soft", "Cancelled", "Nothing was changed."), h("p", again)];
  if (job.state === "failed") {
    return [
      notice("bad", "Training failed", job.error),
      hint("Whatever was live is still serving."),
      h("p", again),
    ];
  }
  const title = `Version ${job.version} is ${job.promoted ? "live" : "stored, but not live"}`;
  const open = h(
    "a.button.primary",
    { href: modelLink(job.model, "overview", job.version) },
    `Open version ${job.version}`,
  );
  return [
    notice(job.promoted ? "good" : verdict(job.reason_code)[0], title, job.reason),
    h(".row", open, again),
  ];
}

export async function jobPage({ name, signal, refresh }) {
  const path = `jobs/${encodeURIComponent(name)}`;
  const job = await get(path);
  const heading = h("header", h("h1", `Training ${job.model}`), hint(`Sent ${moment(job.created_at)}`));
  if (!UNFINISHED.includes(job.state))
    return [heading, ending(job), job.log.length > 0 && card("Log", h("pre", job.log.join("\n")))];

  const progress = h("progress", { max: 1, value: job.progress, ariaLabel: "Progress" });
  const stages = STAGES.map((stage) => h("li", capital(stage)));
  const trouble = h(".optional");
  poll(signal, 250, async () => {
    try {
      const now = await get(path);
      if (!UNFINISHED.includes(now.state)) return signal.aborted || refresh().then(() => true);
      progress.value = now.progress;
      const reached = STAGES.indexOf(now.stage ?? "queued");
      for (const [i, stage] of stages.entries()) {
        stage.className = i < reached ? "good" : "";
        stage.ariaCurrent = i === reached ? "step" : null;
      }
      fill(trouble);
    } catch (error) {
      fill(trouble, notice("warn", "Waiting for the service", error.message));
    }
  });
  const cancel = button("Cancel", () => request(path, { method: "DELETE" }).then(refresh, refresh));
  const foot = h(".row.spread", hint("You can leave this page. The job carries on."), cancel);
  return [heading, card(null, progress, h("ol.row.stages", stages), foot), trouble];
}
