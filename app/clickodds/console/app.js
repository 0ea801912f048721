// The frame of the page, and which page an address shows.

import { get, modelLink, token } from "./api.js";
import { button, fill, h, notice } from "./dom.js";
import { modelPage } from "./model/page.js";
import { jobPage, jobsPage } from "./pages/jobs.js";
import { signInPage } from "./pages/sign-in.js";
import { switchTheme } from "./theme.js";
import { trainPage } from "./train/page.js";

const brand = () => h(".brand", h("img", { src: "console/icon.svg", alt: "" }), "clickodds");
let visit = new AbortController();

function navigation(models, place, name) {
  const link = (href, text, current) => h("a", { href, ariaCurrent: current ? "page" : undefined }, text);
  const signOut = () => {
    token.clear();
    show();
  };
  return h(
    "nav",
    { ariaLabel: "Main" },
    brand(),
    link("#/train", "Train", place === "train"),
    link("#/jobs", "Jobs", place === "jobs"),
    h("h2", "Models"),
    models.map((model) => link(modelLink(model.name), model.name, place === "models" && name === model.name)),
    h(".foot", link("docs", "API docs"), button("Light or dark", switchTheme), button("Sign out", signOut)),
  );
}

async function show() {
  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
  if (!token.get()) {
    fill(document.body, h("main.alone", signInPage(brand(), show)))
      .querySelector("input")
      .focus();
    return;
  }
  const [path, search] = location.hash.slice(2).split("?");
  let models = [];
  let place, name, tab, content;
  try {
    [place, name, tab] = path.split("/").map(decodeURIComponent);
    ({ models } = await get("models"));
    const context = { models, name, tab, signal, query: new URLSearchParams(search), refresh: show };
    const page = { train: trainPage, jobs: name ? jobPage : jobsPage, models: name && modelPage }[place];
    if (!page) {
      const first =
        models.find((model) => model.name === "default") ?? models.find((model) => model.name !== "demo");
      location.replace(first ? modelLink(first.name) : "#/train");
      return;
    }
    content = await page(context);
  } catch (error) {
    content = [
      notice("bad", "This page could not be shown", error.message),
      h("p", button("Try again", show)),
    ];
  }
  if (signal.aborted) return;
  const inTabs = document.activeElement.closest(".tabs");
  const main = h("main.stack", { tabIndex: -1 }, content);
  fill(document.body, h(".frame", h(".side", navigation(models, place, name)), main));
  document.title = `${main.querySelector("h1")?.textContent ?? "Error"} · clickodds`;
  ((inTabs && main.querySelector(".tabs [aria-current]")) || main).focus({ preventScroll: true });
  scrollTo(0, 0);
}

addEventListener("hashchange", show);
// A file dropped beside its target would replace the page.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
show();
