// Name a model, choose files, look over what was found, and start.

import { request, upload } from "../api.js";
import { button, card, field, fill, h, hint, notice, select } from "../dom.js";
import { bytes } from "../format.js";
import { findings } from "./findings.js";
import { Plan } from "./plan.js";

const WHEN = [
  ["auto", "If it passes"],
  ["always", "Always"],
  ["never", "Not yet"],
];

function settings(plan, changed) {
  const set =
    (name) =>
    ({ target }) => {
      plan.options[name] = target.type === "checkbox" ? target.checked : target.value.trim();
      inherit.hidden = !plan.liveVersion;
      if (name !== "promote") changed();
    };
  const keep = h("input", { type: "checkbox", checked: true, onchange: set("inherit") });
  const words = "Keep the live version's columns and settings, so that its clients keep working";
  const inherit = h("label", { hidden: !plan.liveVersion }, keep, words);
  const name = h("input", { value: plan.options.model, maxLength: 64, onchange: set("model") });
  const onchange = ({ target }) => {
    plan.more = target.value;
    changed();
  };
  const more = h("textarea", { rows: 3, placeholder: "separator=;\nC=0.1", spellcheck: false, onchange });
  return card(
    null,
    h(
      ".grid.fields",
      field("Model name", name),
      field("Go live", select(WHEN, "auto", { onchange: set("promote") })),
    ),
    inherit,
    h(
      "details",
      h("summary", "More options"),
      field("Options", more, "One name=value on each line. The API docs list them, under /train."),
    ),
  );
}

function dropZone(choose) {
  const input = h("input", {
    type: "file",
    multiple: true,
    hidden: true,
    onchange: () => choose([...input.files]),
  });
  const events = {
    ondragover: () => zone.classList.add("over"),
    ondragleave: () => zone.classList.remove("over"),
    ondrop: (event) => choose([...event.dataTransfer.files]),
  };
  const zone = h(
    ".card.stack.empty.drop",
    events,
    h("h2", "Drop a log here"),
    hint("One row for each impression, and a column that says whether it was clicked."),
    button("Choose files", () => input.click(), ".primary"),
    hint("CSV, TSV, Parquet, Arrow, JSON, Excel or LIBSVM, plain or compressed"),
    input,
  );
  return zone;
}

function sampleOffer(choose) {
  const trouble = h(".optional");
  async function use({ target }) {
    target.disabled = true;
    try {
      choose([new File([await (await request("sample.csv")).blob()], "sample.csv")]);
    } catch (error) {
      target.disabled = false;
      fill(trouble, notice("bad", "The sample could not be fetched", error.message));
    }
  }
  const words = h(
    "",
    h("h2", "No log to hand?"),
    hint("Try 50,000 made-up ad impressions. It takes a few seconds."),
  );
  return [h(".card.row.spread", words, button("Use the sample log", use)), trouble];
}

function starter(plan, signal, reset) {
  const status = h(".optional.stack");
  async function start({ target }) {
    const cancelled = new AbortController();
    const progress = h("progress", { max: 1, value: 0, ariaLabel: "Upload" });
    const cancel = button("Cancel", () => cancelled.abort());
    fill(status, progress, h(".row.spread", hint("Uploading…"), cancel));
    target.disabled = true;
    try {
      const onProgress = (value) => Object.assign(progress, { value });
      const job = await upload("train", await plan.form(), { signal: cancelled.signal, onProgress });
      if (!signal.aborted) location.hash = `#/jobs/${job.id}`;
    } catch (error) {
      target.disabled = false;
      fill(status, notice("bad", "Training did not start", error.message));
    }
  }
  const size = bytes(plan.files.reduce((total, file) => total + file.size, 0));
  const chosen = h(
    "p",
    h("strong", plan.files.map((file) => file.name).join(", ")),
    h("span.soft", ` · ${size}`),
  );
  const actions = h(
    ".row",
    button("Choose another file", reset),
    button("Start training", start, ".primary"),
  );
  return h(".card.stack.sticky", h(".row.spread", chosen, actions), status);
}

export function trainPage({ models, query, signal }) {
  const plan = new Plan(models, query.get("model") ?? "default");
  const body = h(".stack");
  let update;

  function reset() {
    update = undefined;
    plan.corrections.clear();
    Object.assign(plan.options, { label: "", positive: "" });
    fill(body, dropZone(choose), models.every((model) => model.name === "demo") && sampleOffer(choose));
  }
  function choose(files) {
    if (!files.length) return;
    plan.files = files;
    const [found, redraw] = findings(plan, signal);
    update = redraw;
    fill(body, starter(plan, signal, reset), found)
      .querySelector(".primary")
      .focus();
  }

  reset();
  const heading = h(
    "header",
    h("h1", "Train a model"),
    hint("The columns, the label and the penalty are worked out for you."),
  );
  return [heading, settings(plan, () => update?.()), body];
}
