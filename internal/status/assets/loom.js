// Draws names on the left, the clusters' own on the right, and a thread between each pair.

import { byId, colourOf, count, element, shape } from "./dom.js";

const permissions = 5;

function nameRow(row) {
  const limited = row.allow && row.allow.length < permissions;
  const tags = [row.status === "collision" && "collision", row.note, limited && `${row.allow.join(", ")} only`];
  const item = element("li", row.status ?? (row.copies.length ? "" : "unseen"),
    ...tags.filter(Boolean).map((tag) => element("span", "tag", tag)), element("code", "", row.name));
  item.title = `${row.name}: ${row.rule}`;
  return item;
}

function targetRow(row, copy) {
  const item = element("li", copy.topic === row.name ? "" : "renamed",
    element("code", "", copy.topic), row.partitions && element("small", "", count(row.partitions, "partition")));
  item.title = `${copy.topic} on ${copy.cluster}`;
  return item;
}

function middleOf(node, top) {
  const box = node.getBoundingClientRect();
  return box.top + box.height / 2 - top;
}

// The wider stroke underneath breaks the threads that this one passes over.
function thread({ row, cluster, from, to }, top) {
  const [y1, y2] = [middleOf(from, top), middleOf(to, top)];
  const d = `M0 ${y1}C50 ${y1} 50 ${y2} 100 ${y2}`;
  return shape("g", { class: `${colourOf(cluster)} ${row.status ?? ""}` }, shape("path", { class: "under", d }), shape("path", { d }));
}

function lightTogether(nodes) {
  for (const node of nodes) {
    node.onpointerenter = node.onpointerleave = (event) =>
      nodes.forEach((each) => each.classList.toggle("lit", event.type === "pointerenter"));
  }
}

export function drawLoom(rows, clusters) {
  const names = rows.map(nameRow);
  const links = rows.flatMap((row, i) => row.copies.map((copy) => (
    { row, cluster: clusters.find((c) => c.name === copy.cluster), from: names[i], to: targetRow(row, copy) }
  ))).filter((link) => link.cluster);

  byId("names").replaceChildren(...names);
  byId("targets").replaceChildren(...clusters.flatMap((cluster) => {
    const targets = links.filter((link) => link.cluster === cluster).map((link) => link.to);
    return targets.length ? [element("div", colourOf(cluster), element("h4", "", cluster.name), element("ol", "", ...targets))] : [];
  }));

  const canvas = byId("threads");
  const { top, height } = canvas.getBoundingClientRect();
  const threads = links.map((link) => thread(link, top));
  canvas.setAttribute("viewBox", `0 0 100 ${height}`);
  canvas.replaceChildren(...threads);
  for (const name of names) lightTogether([name, ...links.flatMap((link, i) => (link.from === name ? [link.to, threads[i]] : []))]);
}
