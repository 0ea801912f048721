// One model's running totals, from /metrics, and the rates between two readings of them.

import { request } from "../api.js";

export async function reading(model) {
  const text = await (await request("metrics")).text();
  const totals = { at: performance.now() / 1000, buckets: new Map() };
  for (const [, name, labels, value] of text.matchAll(
    /^clickodds_(request_seconds_\w+|prediction_\w+|rows_total)\{(.*)\} (\S+)$/gm,
  )) {
    if (!labels.includes(`model="${model}"`) || labels.includes('route="/explain"')) continue;
    const bound = labels.match(/\ble="([^"]+)"/)?.[1];
    if (bound) totals.buckets.set(bound, (totals.buckets.get(bound) ?? 0) + Number(value));
    else totals[name] = (totals[name] ?? 0) + Number(value);
  }
  return totals;
}

export function between(before, after) {
  const rise = (name) => Math.max(0, (after[name] ?? 0) - (before[name] ?? 0));
  const requests = rise("request_seconds_count");
  const covered = ([bound, total]) => total - (before.buckets.get(bound) ?? 0) >= 0.99 * requests;
  return {
    requests: requests / (after.at - before.at),
    rows: rise("rows_total") / (after.at - before.at),
    latency: (1000 * rise("request_seconds_sum")) / requests,
    slowest: requests ? 1000 * Number([...after.buckets].find(covered)?.[0]) : Number.NaN,
    prediction: rise("prediction_sum") / rise("prediction_count"),
  };
}
