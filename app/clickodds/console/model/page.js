// A model's heading, its actions, and its tabs.

import { get, modelLink, modelPath, post } from "../api.js";
import { button, confirmed, fill, h, hint, notice, pill, select } from "../dom.js";
import { count, moment } from "../format.js";
import { coefficientsTab } from "./coefficients.js";
import { liveTab } from "./live.js";
import { overviewTab } from "./overview.js";
import { tryTab } from "./try.js";
import { versionsTab } from "./versions.js";

const TABS = new Map([
  ["overview", ["Overview", overviewTab]],
  ["versions", ["Versions", versionsTab]],
  ["coefficients", ["Coefficients", coefficientsTab]],
  ["try", ["Try it", tryTab]],
  ["live", ["Live", liveTab]],
]);

export async function modelPage({ models, name, tab, query, signal, refresh }) {
  const model = models.find((one) => one.name === name) ?? (await get(modelPath(name)));
  const asked = Number(query.get("version")) || undefined;
  const number = asked ?? model.live_version ?? model.versions[0].version;
  const shown = TABS.has(tab) ? tab : "overview";
  // A damaged version must not hide the way to roll back from it.
  const version = await get(modelPath(name, number)).catch((error) => error);
  const summary = model.versions.find((one) => one.version === number);
  const trouble = h(".optional");

  function change(label, to, action, body, kind) {
    async function run() {
      const replaced = model.live_version ? `, in place of version ${model.live_version}` : "";
      if (
        !(await confirmed(
          `${label}?`,
          `Version ${to} will answer all traffic within a second${replaced}.`,
          label,
        ))
      )
        return;
      try {
        await post(`${modelPath(name)}/${action}`, body);
        history.replaceState(null, "", modelLink(name, shown));
        refresh();
      } catch (error) {
        fill(trouble, notice("bad", "Nothing was changed", error.message));
      }
    }
    return button(label, run, kind);
  }
  const promote = (to, kind) => change(`Promote version ${to}`, to, "promote", { version: to }, kind);

  const live = number === model.live_version;
  const choices = model.versions.map((one) => [
    String(one.version),
    `Version ${one.version}${one.version === model.live_version ? " (live)" : ""}`,
  ]);
  const onchange = ({ target }) => {
    location.hash = modelLink(name, shown, target.value);
  };
  const actions = h(
    ".row",
    choices.length > 1 && select(choices, String(number), { ariaLabel: "Version", onchange }),
    !live && summary && promote(number, ".primary"),
    live &&
      model.previous_version &&
      change(`Roll back to version ${model.previous_version}`, model.previous_version, "rollback"),
    summary?.created_at && h("a.button", { href: `#/train?model=${encodeURIComponent(name)}` }, "Retrain"),
  );
  const facts = [
    version.label && `Predicts ${version.label}`,
    version.report && `${count(version.report.rows)} rows`,
    summary?.created_at && moment(summary.created_at),
  ];
  const title = h(
    ".row",
    h("h1", name),
    pill(live ? "good" : "soft", `Version ${number} is ${live ? "live" : "not live"}`),
  );
  const links = [...TABS].map(([key, [text]]) =>
    h("a", { href: modelLink(name, key, asked), ariaCurrent: key === shown ? "page" : undefined }, text),
  );
  const unreadable = version instanceof Error && shown !== "versions";
  return [
    h("header.row.spread", h("", title, hint(facts.filter(Boolean).join(" · "))), actions),
    trouble,
    h("nav.tabs", { ariaLabel: "Model" }, links),
    unreadable
      ? notice("bad", `Version ${number} cannot be shown`, version.message)
      : await TABS.get(shown)[1]({ model, version, summary, signal, promote }),
  ];
}
