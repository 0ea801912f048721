import { get, post } from "../api.js";
import { bars, button, card, field, h, hint, latest } from "../dom.js";
import { percent, signed } from "../format.js";
import { snippets } from "./snippets.js";

const MOST_BARS = 15;
const HELP = {
  time: "Such as 2024-01-31T18:30",
  list: "Items with commas between",
  sparse: "Pairs such as 3:1 17:0.5",
};

// What is not plainly a number is sent as it was typed, and the service says what is wrong with it.
const number = (text) =>
  /^[-+]?[\d.]+(e[-+]?\d+)?$/i.test(text) && Number.isFinite(Number(text)) ? Number(text) : text;

function read(feature, text) {
  if (feature.type === "sparse") {
    return Object.fromEntries(
      text
        .split(/[\s,]+/)
        .filter(Boolean)
        .map((pair) => pair.split(":"))
        .map(([index, amount = "1"]) => [index, number(amount)]),
    );
  }
  if (!text) return null;
  if (feature.type === "list") return text.split(",").map((item) => item.trim());
  return feature.type === "number" ? number(text) : text;
}

function snippet(title, text) {
  const code = h("pre", text);
  async function copy({ target }) {
    getSelection().selectAllChildren(code);
    // Only a secure origin has a clipboard. Elsewhere, the text is at least selected.
    await navigator.clipboard?.writeText(text).then(
      () => target.replaceChildren("Copied"),
      () => {},
    );
  }
  return card(null, h(".row.spread", h("h2", title), button("Copy", copy)), code);
}

export async function tryTab({ model, version }) {
  const guarded = "security" in (await get("openapi.json")).paths["/predict_proba"].post;
  const examples = new Map(Object.entries(version.examples));
  const features = version.features.filter((feature) => !feature.unused);
  const inputs = features.map((feature, i) =>
    h("input", {
      value: examples.get(feature.name)?.[0] ?? "",
      list: `examples-${i}`,
      placeholder: "missing",
      autocomplete: "off",
    }),
  );
  const fields = features.map((feature, i) => [
    field(feature.name, inputs[i], HELP[feature.type]),
    h(
      "datalist",
      { id: `examples-${i}` },
      (examples.get(feature.name) ?? []).map((value) => h("option", { value })),
    ),
  ]);
  const result = h(".stack", { ariaLive: "polite" });
  const lines = h(".stack");
  const score = latest(result, "This row cannot be scored", async (current) => {
    const row = Object.fromEntries(
      features.map((feature, i) => [feature.name, read(feature, inputs[i].value.trim())]),
    );
    const query = new URLSearchParams({ model: model.name, version: version.version });
    const [found] = (await post(`explain?${query}`, { instances: [row] })).explanations;
    const pinned = version.version === model.live_version ? undefined : version.version;
    if (current())
      lines.replaceChildren(
        ...Object.entries(snippets(model.name, pinned, row, guarded)).map((pair) => snippet(...pair)),
      );
    const shares = Object.entries(found.contributions).sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));
    const rest = shares.splice(MOST_BARS);
    if (rest.length)
      shares.push([`${rest.length} others`, rest.reduce((total, [, value]) => total + value, 0)]);
    return [
      h(
        "",
        h("h2", `Probability that ${version.label} is ${found.class}`),
        h("output.figure", percent(found.probability)),
      ),
      bars(shares, signed, true),
      hint(
        `Bars to the right raise it. With the intercept, ${signed(found.intercept)}, they sum to the logit, ${signed(found.logit)}.`,
      ),
    ];
  });
  await score();
  const form = h("form.grid.fields", { oninput: score, onsubmit: (event) => event.preventDefault() }, fields);
  return [
    h(
      ".grid",
      card("A row", form, hint("It is scored as you type. An empty field is a missing value.")),
      card(null, result),
    ),
    lines,
  ];
}
