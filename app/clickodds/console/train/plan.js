// What the user has chosen for a training run, and the form that asks for it.

import { get, modelPath } from "../api.js";

export const ROLES = { numeric: "number", categorical: "category", ignore: "leave out" };

export class Plan {
  files = [];
  more = ""; // further options, as name=value on each line
  corrections = new Map();
  #inherited = [];

  constructor(models, model) {
    this.models = models;
    this.options = { model, promote: "auto", inherit: true };
  }

  get liveVersion() {
    return this.models.find((model) => model.name === this.options.model)?.live_version;
  }

  get roles() {
    return new Map([...this.#inherited, ...this.corrections]);
  }

  // A list of columns replaces the live version's, so a correction has to be added to that.
  async form(files = this.files) {
    const { model, inherit, label } = this.options;
    const live = inherit && this.liveVersion ? (await get(modelPath(model, this.liveVersion))).options : {};
    this.#inherited = Object.keys(ROLES).flatMap((role) => (live[role] ?? []).map((name) => [name, role]));
    const more = this.more
      .split("\n")
      .filter((line) => line.trim())
      .map((line) => line.split(/=(.*)/, 2).map((part) => part.trim()));
    const made = new FormData();
    for (const [name, value = "true"] of [...Object.entries(this.options), ...more]) made.append(name, value);
    for (const role of this.corrections.size ? Object.keys(ROLES) : []) {
      const names = [...this.roles].filter(([name, chosen]) => chosen === role && name !== label);
      made.append(role, JSON.stringify(names.map(([name]) => name)));
    }
    for (const file of files) made.append("file", file);
    return made;
  }
}
