const NONE = "–";
const style = (options) => {
  const format = new Intl.NumberFormat("en", options);
  return (value) => (Number.isFinite(value) ? format.format(value) : NONE);
};

export const count = style({ maximumFractionDigits: 0 });
export const rough = style({ maximumSignificantDigits: 3 });
export const signed = style({
  minimumFractionDigits: 3,
  maximumFractionDigits: 3,
  signDisplay: "exceptZero",
});
export const percent = style({ style: "percent", maximumSignificantDigits: 3 });
export const share = style({ style: "percent", maximumFractionDigits: 1 });
export const fixed = (value, digits) => (Number.isFinite(value) ? value.toFixed(digits) : NONE);
export const moment = (text) =>
  text ? new Date(text).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }) : NONE;

export function bytes(size) {
  const power = Math.min(3, Math.floor(Math.log10(Math.max(size, 1)) / 3));
  return `${rough(size / 1000 ** power)} ${["bytes", "kB", "MB", "GB"][power]}`;
}

// The tone and the words for what the gate said.
export function verdict(code) {
  const usual = {
    passed: ["good", "Passed"],
    forced: ["info", "Not checked"],
    not_requested: ["soft", "Stored only"],
    already_learned: ["soft", "Nothing new"],
  };
  return usual[code] ?? ["warn", "Held back"];
}
