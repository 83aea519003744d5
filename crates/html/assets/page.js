// Shows, hides and reorders what the page holds. Every figure and every name is in the page already.
"use strict";

/** @param {string} selector @param {ParentNode} within */
const all = (selector, within = document) => /** @type {HTMLElement[]} */ ([...within.querySelectorAll(selector)]);
/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

const OPEN_LEVELS = 3;

/** A region's key is its parent's key, its own number and a dot. The whole run's is empty. */
let chosen = "";

/** @param {string} region */
function choose(region) {
  chosen = region;
  const row = all("#regions tr[data-key]").find((it) => it.dataset.key === region);
  byId("choice").hidden = !row;
  byId("selector").textContent = row?.dataset.flag ?? "";
  byId("copy").textContent = "Copy";
  document.body.classList.toggle("narrowed", Boolean(row));
  for (const it of all("[data-key]")) it.classList.toggle("chosen", it.dataset.key === region);
  for (const it of all("[data-choose]")) it.setAttribute("aria-pressed", String(it.dataset.choose === region));
  for (const it of all("[data-within]")) it.hidden = !it.dataset.within?.startsWith(region);
  for (const it of all("[data-only]")) it.hidden = it.dataset.only !== region;
  for (const it of all("[data-in]")) it.hidden = !it.dataset.in?.split(" ").includes(region);
  for (const icicle of all(".icicle")) zoom(icicle, all(".node", icicle).find((it) => it.dataset.key === region));
  for (const note of all(".if-empty")) {
    note.hidden = all("[data-within], [data-only]", note.parentElement ?? document).some((it) => !it.hidden);
  }
  showTree();
  showKernels();
}

/** A framework's operators nest deeply, and would bury the user's own regions. */
function showTree() {
  const levels = chosen.split(".").length - 1;
  for (const row of all("tr[data-depth]")) {
    const [depth, region] = [Number(row.dataset.depth), row.dataset.under ?? ""];
    const isInside = region.startsWith(chosen) && depth < levels + OPEN_LEVELS;
    row.hidden = !(depth < OPEN_LEVELS || isInside || (row.dataset.key && chosen.startsWith(region)));
  }
}

/** @param {HTMLElement} icicle @param {Element | null | undefined} node */
function zoom(icicle, node) {
  for (const it of all(".node", icicle)) it.classList.toggle("zoomed", it.contains(node ?? null));
  // The one stop for Tab must be in sight; the arrow keys reach the rest.
  const stop = (node ?? icicle).querySelector("button");
  for (const button of all("button", icicle)) button.tabIndex = button === stop ? 0 : -1;
}

/** @param {KeyboardEvent} event */
function walkIcicle(event) {
  const from = /** @type {HTMLElement} */ (event.target);
  const node = from.parentElement;
  /** @type {Record<string, Element | null | undefined>} */
  const neighbours = {
    ArrowUp: node?.parentElement?.closest(".node"),
    ArrowDown: node && all(":scope > .children > .node", node).find((it) => it.offsetParent),
    ArrowLeft: node?.previousElementSibling,
    ArrowRight: node?.nextElementSibling,
  };
  if (!(event.key in neighbours)) return;
  event.preventDefault();
  const to = neighbours[event.key]?.querySelector("button");
  if (!to?.offsetParent) return;
  [from.tabIndex, to.tabIndex] = [-1, 0];
  to.focus();
}

/** Each kernel's row lists, by region, the text and the value of its first figures. */
function showKernels() {
  const search = /** @type {HTMLInputElement | null} */ (document.getElementById("search"));
  if (!search) return;
  const wanted = search.value.trim().toLowerCase();
  const rows = all("#kernels tr[data-figures]");
  for (const row of rows) {
    /** @type {[string, number][] | undefined} */
    const figures = JSON.parse(row.dataset.figures ?? "")[chosen];
    row.hidden = !figures || !row.firstElementChild?.textContent?.toLowerCase().includes(wanted);
    const cells = all("td", row);
    figures?.forEach(([text, value], at) => {
      cells[at].textContent = text;
      cells[at].dataset.value = String(value);
      if (cells[at].matches(".share")) cells[at].style.setProperty("--share", text);
    });
  }
  byId("no-kernels").hidden = rows.some((row) => !row.hidden);
  all("#kernels th[aria-sort]").forEach(sort);
}

/** @param {HTMLElement} header */
function sort(header) {
  const column = /** @type {HTMLTableCellElement} */ (header).cellIndex;
  const body = /** @type {HTMLTableElement} */ (header.closest("table")).tBodies[0];
  const sign = header.getAttribute("aria-sort") === "ascending" ? 1 : -1;
  /** @param {HTMLTableCellElement} a @param {HTMLTableCellElement} b */
  const compare = (a, b) =>
    header.matches(".words")
      ? (a.textContent ?? "").localeCompare(b.textContent ?? "")
      : Number(a.dataset.value ?? -1) - Number(b.dataset.value ?? -1);
  body.append(...[...body.rows].sort((a, b) => sign * compare(a.cells[column], b.cells[column])));
}

/** @param {HTMLElement} header */
function sortBy(header) {
  const before = header.getAttribute("aria-sort");
  const ascends = before ? before === "descending" : header.matches(".words");
  for (const it of all("th", header.parentElement ?? header)) it.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", ascends ? "ascending" : "descending");
  sort(header);
}

async function copySelector() {
  try {
    await navigator.clipboard.writeText(byId("selector").textContent ?? "");
    byId("copy").textContent = "Copied";
  } catch {
    // Browsers allow no clipboard on plain HTTP or in a sandbox.
    getSelection()?.selectAllChildren(byId("selector"));
    byId("copy").textContent = "Press Ctrl-C";
  }
}

function switchTheme() {
  const root = document.documentElement;
  const now = root.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  root.dataset.theme = now === "dark" ? "light" : "dark";
}

/** @param {string} id */
function reveal(id) {
  const target = document.getElementById(id);
  if (target?.closest("[hidden]")) choose("");
  if (target instanceof HTMLDetailsElement) target.open = true;
}

document.addEventListener("click", (event) => {
  const control = /** @type {HTMLElement} */ (event.target).closest("button, a[href^='#']");
  if (!(control instanceof HTMLElement)) return;
  const [icicle, parent] = [control.closest(".icicle"), control.parentElement];
  if (control instanceof HTMLAnchorElement) reveal(control.hash.slice(1));
  else if (control.dataset.choose !== undefined) choose(control.dataset.choose === chosen ? "" : control.dataset.choose);
  else if (icicle instanceof HTMLElement) zoom(icicle, parent);
  else if (parent?.matches("thead th")) sortBy(parent);
  else if (control.id === "copy") void copySelector();
  else if (control.id === "theme") switchTheme();
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") choose("");
});
for (const icicle of all(".icicle")) icicle.addEventListener("keydown", walkIcicle);
document.getElementById("search")?.addEventListener("input", showKernels);
addEventListener("beforeprint", () => all("details.slow").forEach((it) => it.setAttribute("open", "")));

// Without this script, the controls would do nothing, so they start hidden.
for (const it of all(".needs-script")) it.hidden = false;
choose("");
reveal(location.hash.slice(1));
