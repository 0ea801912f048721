import { request, token } from "../api.js";
import { field, fill, h, notice, prose } from "../dom.js";

export function signInPage(brand, signedIn) {
  const input = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const trouble = h(".optional");
  async function onsubmit(event) {
    event.preventDefault();
    try {
      await request("models", { bearer: input.value.trim() });
      token.set(input.value.trim());
      signedIn();
    } catch (error) {
      fill(trouble, notice("bad", error.status === 401 ? "That is not the admin token." : error.message));
    }
  }
  const where =
    "Run `clickodds token` where the service runs, or under Docker `docker compose exec clickodds clickodds token`.";
  document.title = "Sign in · clickodds";
  return h(
    "form.card.stack",
    { onsubmit },
    brand,
    h("h1", "Sign in"),
    field("Admin token", input, prose(where)),
    trouble,
    h("button.primary", "Sign in"),
  );
}
