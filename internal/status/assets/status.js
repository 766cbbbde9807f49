// The state is polled. Topics are listed only when the reader asks, or the config changes.

import { drawClusters } from "./clusters.js";
import { byId, bytes, count, elapsed, element, update, visible } from "./dom.js";
import { drawLoom } from "./loom.js";

const pollMillis = 1000;
const patienceMillis = 30_000;
const rowsPerPage = 20;
const collisionsShown = 50;

let state;
let drawnConfig;
let weave = {}; // the chosen view's rows, for each mode that has loaded
let firstRow = 0;

async function get(path, query) {
  const response = await fetch(`api/${path}?${new URLSearchParams(query)}`, { signal: AbortSignal.timeout(patienceMillis) });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

function drawWeave() {
  const mode = byId("modes").querySelector(":checked").value;
  const wanted = byId("filter").value.trim().toLowerCase();
  const matches = (row) => [row.name, ...row.copies.flatMap(Object.values)].some((text) => text.toLowerCase().includes(wanted));
  const rows = (weave[mode] ?? []).filter(matches);
  if (firstRow >= rows.length) firstRow = 0;
  const page = rows.slice(firstRow, firstRow + rowsPerPage);
  drawLoom(page, state.clusters);

  const paged = rows.length > rowsPerPage;
  const total = (paged ? `${firstRow + 1} to ${firstRow + page.length} of ` : "") + count(rows.length, mode === "listing" ? "name" : "rule");
  byId("range").textContent = weave[mode] ? total : (weave.failure ?? "Asking the clusters…");
  byId("previous").hidden = byId("next").hidden = !paged;
  byId("previous").disabled = firstRow === 0;
  byId("next").disabled = firstRow + rowsPerPage >= rows.length;
}

function problem(name, tags, why) {
  return element("li", "",
    element("div", "bar", element("code", "", visible(name)), ...tags.filter(Boolean).map((tag) => element("span", "tag", visible(tag)))),
    element("p", "", visible(why)));
}

function drawProblems(id, items, otherwise) {
  update(byId(id), items.length ? items : [element("li", "none", otherwise)]);
}

function drawListing({ collisions, silent, listed }) {
  const items = collisions.slice(0, collisionsShown).map((c) => problem(c.name, c.copies.map((copy) => copy.cluster), c.why));
  if (collisions.length > items.length) items.push(element("li", "none", `And ${collisions.length - items.length} more, which weaver topics lists.`));
  drawProblems("collisions", items, "No name in this view is on several clusters.");
  byId("silent").hidden = !silent.length;
  byId("silent").textContent = `No answer from ${silent.join(", ")}: only the topics last known there are drawn.`;
  byId("listed").textContent = `Listed at ${new Date(listed).toLocaleTimeString()}`;
}

async function loadWeave() {
  const loading = (weave = {});
  const query = { view: byId("view").value };
  byId("collisions").replaceChildren();
  try {
    Object.assign(loading, await get("rules", query));
    drawWeave();
    const listing = await get("topics", query);
    loading.listing = [...listing.collisions, ...listing.topics].sort((a, b) => (a.name < b.name ? -1 : 1));
    if (loading === weave) drawListing(listing);
  } catch (error) {
    loading.failure = `Not loaded: ${error.message}`;
  }
  drawWeave();
}

function followConfig() {
  const config = `${state.started} ${state.reloads}`;
  if (config === drawnConfig) return;
  drawnConfig = config;
  const chosen = byId("view").value;
  byId("view").replaceChildren(...state.views.map((name) => new Option(name, name, false, name === chosen)));
  byId("viewing").hidden = state.views.length === 1;
  loadWeave();
}

function drawState() {
  const { clusters, now, views } = state;
  const down = clusters.filter((cluster) => cluster.down).length;
  byId("summary").className = `health ${down ? "down" : "up"}`;
  byId("summary").textContent = `${clusters.length - down} of ${count(clusters.length, "cluster")} up`;
  const facts = [count(state.connections, "connection"), `${bytes(state.buffered_bytes)} buffered`, `running for ${elapsed(state.started, now)}`, state.version];
  update(byId("facts"), facts.map((fact) => element("span", "", fact)));
  byId("stale").hidden = !state.stale;
  drawClusters(state);
  byId("stray-panel").hidden = !state.stray_copies.length;
  update(byId("strays"), state.stray_copies.map((s) => problem(s.name, [
    `in use on ${s.pinned.cluster}`, `copy on ${s.stray.cluster}`, views.length > 1 && `view ${s.view}`,
  ], s.why)));
  drawProblems("refusals", state.refusals.map((r) => problem(r.name, [
    r.kind, r.user !== "anonymous" && r.user, views.length > 1 && `view ${r.view}`, r.count > 1 && count(r.count, "time"), `${elapsed(r.last, now)} ago`,
  ], r.why)), "Nothing has been refused.");
  followConfig();
}

async function poll() {
  const fresh = await get("state").catch(() => null);
  setTimeout(poll, pollMillis);
  byId("lost").hidden = fresh !== null;
  state = fresh ?? state;
  if (fresh) drawState();
}

function turnTo(row) {
  firstRow = row;
  drawWeave();
}

byId("modes").onchange = byId("filter").oninput = () => turnTo(0);
byId("previous").onclick = () => turnTo(firstRow - rowsPerPage);
byId("next").onclick = () => turnTo(firstRow + rowsPerPage);
byId("view").onchange = byId("relist").onclick = loadWeave;
poll();
