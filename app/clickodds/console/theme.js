const system = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = () => (system.matches ? "dark" : "light");

export const theme = () => localStorage.getItem("theme") ?? systemTheme();

function apply() {
  document.documentElement.dataset.theme = theme();
  dispatchEvent(new Event("themechange"));
}

// Switching back to the system's choice follows the system again.
export function switchTheme() {
  const next = theme() === "dark" ? "light" : "dark";
  if (next === systemTheme()) localStorage.removeItem("theme");
  else localStorage.setItem("theme", next);
  apply();
}

system.addEventListener("change", apply);
apply();
