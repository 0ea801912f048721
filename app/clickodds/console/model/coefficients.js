import { get, modelPath } from "../api.js";
import { button, card, field, h, hint, latest, select, table } from "../dom.js";
import { count, fixed, rough, signed } from "../format.js";

const PAGE = 25;
const TERMS = { linear: "each unit", log: "each unit of its log", missing: "missing" };

export async function coefficientsTab({ version }) {
  const search = h("input", { type: "search", placeholder: "Column or value", oninput: () => draw(0) });
  const order = select(
    [
      ["largest", "Largest first"],
      ["features", "By column"],
    ],
    "largest",
    { onchange: () => draw(0) },
  );
  const results = h(".stack");
  const [previous, next] = [button("Previous"), button("Next")];
  const draw = latest(results, "The coefficients could not be read", async (current, offset) => {
    const query = new URLSearchParams({ limit: PAGE, offset, order: order.value, search: search.value });
    const page = await get(`${modelPath(version.model, version.version)}/coefficients?${query}`);
    if (!current()) return null;
    Object.assign(previous, { disabled: !offset, onclick: () => draw(offset - PAGE) });
    Object.assign(next, { disabled: offset + PAGE >= page.total, onclick: () => draw(offset + PAGE) });
    if (!page.total) return hint("No column or level matches that.");
    const [many, tested] = [version.classes.length > 2, page.intercepts[0].p_value !== null];
    const rows = page.coefficients.map((one) => [
      one.feature,
      TERMS[one.term] ? h("span.soft", TERMS[one.term]) : one.level || h("span.soft", "missing"),
      ...(many ? [String(one.class)] : []),
      Math.abs(one.coefficient) < 0.01 ? rough(one.coefficient) : signed(one.coefficient),
      one.odds_ratio === null
        ? "–"
        : `× ${one.odds_ratio < 1e6 ? fixed(one.odds_ratio, 3) : one.odds_ratio.toExponential(2)}`,
      ...(tested ? [one.p_value !== null && one.p_value < 0.001 ? "< 0.001" : rough(one.p_value)] : []),
    ]);
    const headings = [
      "Column",
      "Value",
      ...(many ? ["Class"] : []),
      "#Coefficient",
      "#Odds",
      ...(tested ? ["#p"] : []),
    ];
    return [
      table(headings, rows),
      hint(`${count(offset + 1)} to ${count(offset + rows.length)} of ${count(page.total)}`),
    ];
  });
  await draw(0);
  return card(
    null,
    h(".grid.fields", field("Search", search), field("Order", order)),
    results,
    h(".row", previous, next),
  );
}
