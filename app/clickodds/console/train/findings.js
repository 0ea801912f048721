// What the service infers from the chosen files, with the means to correct it.

import { upload } from "../api.js";
import { card, field, h, hint, latest, notice, select, table, tile } from "../dom.js";
import { count, percent, share } from "../format.js";
import { ROLES } from "./plan.js";

const PREVIEW_BYTES = 20e6;

// Of a large text file, the first lines tell enough.
async function preview(file) {
  if (file.size <= PREVIEW_BYTES || !/\.(csv|tsv|txt|jsonl|ndjson)$/i.test(file.name)) return file;
  const start = new Uint8Array(await file.slice(0, PREVIEW_BYTES).arrayBuffer());
  const end = start.lastIndexOf(10) + 1;
  return end && !start.subarray(0, 1000).includes(0) ? new File([start.subarray(0, end)], file.name) : file;
}

function columnsCard(plan, found, names, changed) {
  const rows = names
    .filter((name) => name !== found?.label)
    .map((name, i) => {
      const column = found?.columns.find((one) => one.name === name);
      const role = plan.roles.get(name) ?? "";
      const choices = [
        ["", column && !role ? `${column.type} (found)` : "as found"],
        ...Object.entries(ROLES),
      ];
      const onchange = ({ target }) => {
        plan.corrections.set(name, target.value);
        changed(target.id);
      };
      return [
        name,
        [
          select(choices, role, { id: `role-${i}`, ariaLabel: `Type of ${name}`, onchange }),
          column?.unused && hint(column.unused),
        ],
        count(column?.distinct),
        share(column && column.missing / found.rows),
      ];
    });
  return rows.length > 0 && card("Columns", table(["Name", "Read as", "#Distinct", "#Missing"], rows));
}

function labelCard(plan, found, names, changed) {
  const onchange = ({ target }) => {
    Object.assign(plan.options, { positive: "", [target.id]: target.value });
    changed(target.id);
  };
  const choice = (id, values, chosen) =>
    select(
      values.map((value) => [String(value), String(value)]),
      String(chosen),
      { id, onchange },
    );
  const label = found
    ? choice("label", [...new Set([found.label, ...names])], found.label)
    : h("input", { id: "label", value: plan.options.label ?? "", onchange });
  const positive =
    found?.classes.length === 2 &&
    field("Value that is a click", choice("positive", found.classes, found.positive));
  return card("What to predict", h(".grid.fields", field("Label column", label), positive));
}

function summary(found, whole) {
  const rate =
    found.click_rate === null
      ? tile("Classes", found.classes.length)
      : tile("Click rate", percent(found.click_rate));
  return [
    h(
      ".grid.tiles",
      tile(whole ? "Rows" : "Rows previewed", count(found.rows)),
      tile("Columns", count(found.columns.length)),
      rate,
    ),
    found.warnings.map((warning) => notice("warn", "Worth a look", warning)),
  ];
}

// Gives the element, and a function that brings it up to date with the plan.
export function findings(plan, signal) {
  const element = h(".stack", h(".card", hint("Reading the file…")));
  // A column that is left out, or that makes the reading fail, keeps its row.
  const seen = new Set();
  const redraw = latest(element, "The file could not be read", async () => {
    const sent = await Promise.all(plan.files.map(preview));
    const found = await upload("train?dry_run=true", await plan.form(sent), { signal }).catch(
      (error) => error,
    );
    const read = found instanceof Error ? null : found;
    for (const name of [...(read?.columns.map((column) => column.name) ?? []), ...plan.roles.keys()])
      seen.add(name);
    return [
      read
        ? summary(
            read,
            sent.every((file, i) => file === plan.files[i]),
          )
        : notice("bad", "This cannot be trained on yet", found.message),
      labelCard(plan, read, [...seen], update),
      columnsCard(plan, read, [...seen], update),
    ];
  });
  async function update(focused) {
    await redraw();
    if (focused && document.activeElement === document.body) document.getElementById(focused)?.focus();
  }
  update();
  return [element, update];
}
