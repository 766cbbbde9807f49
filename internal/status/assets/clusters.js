// A card for each cluster, with the last minute of its throughput.

import { byId, bytes, colourOf, count, elapsed, element, shape, update } from "./dom.js";

const samplesKept = 60;
const chartHeight = 40;

let histories = new Map(); // by cluster name

function record(cluster, now) {
  const { last, at, rates } = histories.get(cluster.name) ?? { rates: [] };
  const seconds = (new Date(now) - new Date(at)) / 1000;
  if (seconds > 0) {
    // Counts start again when weaver does.
    const rate = (key) => Math.max(0, cluster[key] - last[key]) / seconds;
    rates.push({ produced: rate("produced_bytes"), fetched: rate("fetched_bytes"), requests: rate("requests") });
  }
  return { last: cluster, at: now, rates: rates.slice(-samplesKept) };
}

function chart(rates) {
  const top = Math.max(1000, ...rates.flatMap((r) => [r.produced, r.fetched]));
  const width = Math.max(1, rates.length - 1);
  const points = (key) => rates.map((r, i) => `${i},${(chartHeight - (r[key] / top) * (chartHeight - 2)).toFixed(1)}`).join(" ");
  return shape("svg", { class: "chart", viewBox: `0 0 ${width} ${chartHeight}`, preserveAspectRatio: "none", "aria-hidden": true },
    shape("polygon", { points: `0,${chartHeight} ${points("produced")} ${rates.length - 1},${chartHeight}` }),
    shape("polyline", { class: "produced", points: points("produced") }),
    shape("polyline", { class: "fetched", points: points("fetched") }));
}

function figures(latest) {
  const figure = (name, format) =>
    element("div", name, element("dt", "", name), element("dd", "", latest ? `${format(latest[name])}/s` : "–"));
  return element("dl", "",
    figure("produced", bytes), figure("fetched", bytes), figure("requests", (n) => Math.round(n).toLocaleString("en")));
}

function broker({ id, node, address }) {
  const chip = element("li", "", `${id} → ${node}`);
  chip.title = `Broker ${id} at ${address}, which clients know as ${node}`;
  return chip;
}

function card(cluster, now) {
  const { rates } = histories.get(cluster.name);
  const health = cluster.down ? "down" : "up";
  return element("article", `panel cluster ${colourOf(cluster)}`,
    element("div", "bar",
      element("h2", "", cluster.name),
      element("span", "tag", `id ${cluster.id}`),
      cluster.cordoned && element("span", "tag", "cordoned"),
      element("span", `health ${health}`, `${health} for ${elapsed(cluster.since, now)}`)),
    ...(cluster.down ? [element("p", "notice", cluster.down)] : [figures(rates.at(-1)), chart(rates)]),
    element("ul", "brokers", element("li", "total", count(cluster.brokers.length, "broker")), ...cluster.brokers.map(broker)));
}

export function drawClusters({ clusters, now }) {
  histories = new Map(clusters.map((cluster) => [cluster.name, record(cluster, now)]));
  update(byId("clusters"), clusters.map((cluster) => card(cluster, now)));
}
