import { get, modelLink, modelPath } from "../api.js";
import { card, empty, h, hint, pill, prose, table } from "../dom.js";
import { moment, verdict } from "../format.js";

const ACTIONS = {
  trained: "was trained",
  uploaded: "was uploaded",
  promoted: "went live",
  rolled_back: "went live again, by a rollback",
  deleted: "was deleted",
};

export async function versionsTab({ model, promote }) {
  if (!model.versions[0].created_at)
    return empty("One fixed version", "This model is served as it is, and has no history.");
  const { events } = await get(`${modelPath(model.name)}/history?limit=30`);
  const versions = model.versions.map((one) => {
    const link = h(
      "a",
      { href: modelLink(model.name, "overview", one.version) },
      h("strong", `Version ${one.version}`),
    );
    const title = h(".row", link, pill(...verdict(one.reason_code)), hint(moment(one.created_at)));
    const state = one.version === model.live_version ? pill("good", "Live") : promote(one.version);
    return h(".version.stack", h(".row.spread", title, state), hint(prose(one.reason)));
  });
  const history = events.map((event) => [
    moment(event.at),
    `Version ${event.version} ${ACTIONS[event.action]}`,
  ]);
  return [card(null, versions), card("History", table(["When", "What"], history))];
}
