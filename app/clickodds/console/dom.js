// Every element is made here. A string always becomes a text node, so nothing in a user's data is markup.

export function h(description, ...children) {
  const [tag, ...classes] = description.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(properties)) {
    if (name === "list") element.setAttribute(name, value);
    else if (value !== undefined) element[name] = value;
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(3).filter((child) => child || child === 0));
  return element;
}

export const card = (title, ...children) => h("section.card.stack", title && h("h2", title), children);
export const pill = (tone, text) => h(`span.pill.${tone}`, text);
export const hint = (...children) => h("p.soft.small", children);
export const button = (text, onclick, kind = "") => h(`button${kind}`, { type: "button", onclick }, text);
export const empty = (title, text, ...more) =>
  h(".card.stack.empty", h("h2", title), h("p.soft", text), more);
export const tile = (title, figure, ...more) =>
  h(".card.stack.tile", h("h2", title), h("p.figure", figure), more);
export const field = (label, control, help) =>
  h(".field", h("label.field", h("span", label), control), help && hint(help));

// The service puts names of options and commands in backticks.
export const prose = (text) => text.split(/`([^`]+)`/).map((part, i) => (i % 2 ? h("code", part) : part));

export function notice(tone, title, text) {
  return h(
    `.notice.${tone}`,
    { role: tone === "bad" ? "alert" : "status" },
    h("strong", title),
    text && h("p", prose(text)),
  );
}

export function select(choices, chosen, properties) {
  return h(
    "select",
    properties,
    choices.map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
  );
}

// A heading that starts with # is of a column of numbers.
export function table(headings, rows) {
  const kinds = headings.map((heading) => (heading.startsWith("#") ? ".number" : ""));
  const head = h(
    "tr",
    headings.map((heading, i) => h(`th${kinds[i]}`, { scope: "col" }, heading.replace(/^#/, ""))),
  );
  const body = rows.map((cells) =>
    h(
      "tr",
      cells.map((cell, i) => h(`td${kinds[i]}`, cell)),
    ),
  );
  return h(".scroll", { tabIndex: 0 }, h("table", h("thead", head), h("tbody", body)));
}

// `share` runs from 0 to 1; or, if `signed`, from -1 to 1 about the middle.
export function bar(share, signed = false) {
  const element = h(signed && share > 0 ? ".bar.up" : ".bar");
  const size = Math.min(1, Math.abs(share) || 0) * (signed ? 50 : 100);
  element.style.setProperty("--size", `${size}%`);
  element.style.setProperty("--from", `${signed ? 50 - (share < 0 ? size : 0) : 0}%`);
  return element;
}

export function bars(entries, format, signed = false) {
  const largest = Math.max(...entries.map(([, value]) => Math.abs(value)));
  const row = ([name, value]) => [
    h("span", name),
    bar(value / largest, signed),
    h("span.number", format(value)),
  ];
  return h(".bars", entries.map(row));
}

export function confirmed(question, text, action) {
  return new Promise((resolve) => {
    const onclose = () => {
      resolve(dialog.returnValue === "yes");
      dialog.remove();
    };
    const choices = h(
      ".row",
      button("Cancel", () => dialog.close()),
      button(action, () => dialog.close("yes"), ".primary"),
    );
    const dialog = h(
      "dialog",
      { onclose, ariaLabel: question },
      h(".stack", h("h2", question), h("p", text), choices),
    );
    document.body.append(dialog);
    dialog.showModal();
  });
}

// Gives a function that fills `target` with what `make` returns. A later call overtakes an earlier one.
export function latest(target, title, make) {
  let newest = 0;
  return async (...given) => {
    const turn = ++newest;
    const current = () => turn === newest;
    target.ariaBusy = "true";
    const content = await make(current, ...given).catch((error) => notice("bad", title, error.message));
    if (current()) fill(target, content).ariaBusy = "false";
  };
}
