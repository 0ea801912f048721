// The lines that make the same request. Every name and value is quoted for its language.

const forShell = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function forPython(value) {
  if (value === null) return "None";
  if (Array.isArray(value)) return `[${value.map(forPython).join(", ")}]`;
  if (typeof value !== "object") return JSON.stringify(value);
  return `{${Object.entries(value)
    .map(([name, one]) => `${JSON.stringify(name)}: ${forPython(one)}`)
    .join(", ")}}`;
}

// `version` is left out for the live one.
export function snippets(model, version, row, guarded) {
  const url = new URL(
    `predict_proba?${new URLSearchParams(version ? { model, version } : { model })}`,
    location.href,
  );
  const header = guarded ? ' -H "Authorization: Bearer $CLICKODDS_SCORING_TOKEN"' : "";
  const base = new URL(".", location.href).href.replace(/\/$/, "");
  return {
    curl: `curl${header} ${forShell(url.href)} \\\n  -d ${forShell(JSON.stringify({ instances: [row] }))}`,
    Python: [
      "import clickodds",
      "",
      `client = clickodds.Client(${forPython(base)}, model=${forPython(model)})`,
      `row = ${forPython(row)}`,
      `print(client.predict_proba([row]${version ? `, version=${version}` : ""}).probabilities)`,
    ].join("\n"),
  };
}
