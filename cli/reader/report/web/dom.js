// Elements and formats. Text reaches the page only through h(), which makes text nodes of it.
"use strict";

const PAGE_SIZE = 100;
// Control characters other than tab and LF, and marks that reorder text.
const UNSEEN = /[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/g;

function visible(text) {
  const spell = (character) => `\\u{${character.charCodeAt(0).toString(16)}}`;
  return String(text).replaceAll("\r\n", "\n").replace(UNSEEN, spell);
}

function nodes(children) {
  return children
    .flat(Infinity)
    .filter((child) => child != null && child !== false && child !== "")
    .map((child) => (child instanceof Node ? child : visible(child)));
}

// h("p.note", {title: "…", onclick: f}, child, …). No attribute's name comes from a run, and an
// href comes only from address().
function h(kind, attributes, ...children) {
  const [tag, ...classes] = kind.split(".");
  const element = ["svg", "path"].includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null) element.setAttribute(name, visible(value));
  }
  return fill(element, children);
}

function fill(element, ...children) {
  element.replaceChildren(...nodes(children));
  return element;
}

function address(ledger, tab = "timeline", seq = null) {
  return `#${Number(ledger)}/${tab}${seq == null ? "" : `/${Number(seq)}`}`;
}

const list = (value) => (Array.isArray(value) ? value : []);
const sum = (items, amount) => items.reduce((total, item) => total + (amount(item) || 0), 0);
const count = (number) => Number(number ?? 0).toLocaleString("en");
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const money = (micro) => (micro == null ? "–" : (micro / 1e6).toFixed(4));
const capital = (text) =>
  String(text).replace(/^[a-z]+\b(?![/.])/, (x) => x[0].toUpperCase() + x.slice(1));
const pretty = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));

function firstLine(text, most = 200) {
  const whole = String(text ?? "").trim();
  const line = whole.slice(0, most).split("\n")[0];
  return line.length < whole.length ? `${line} …` : line;
}

function duration(ms) {
  if (ms == null) return "";
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60e3) return `${(ms / 1000).toFixed(1)} s`;
  if (ms < 3600e3) return `${Math.floor(ms / 60e3)} min ${Math.floor(ms / 1000) % 60} s`;
  return `${Math.floor(ms / 3600e3)} h ${Math.floor(ms / 60e3) % 60} min`;
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

const TONES = new Map([
  ...["pass", "done", "added"].map((word) => [word, "good"]),
  ...["denied", "blocked", "parked", "timeout", "killed"].map((word) => [word, "warn"]),
  ...["fail", "failed", "leak", "aborted", "damaged", "deleted"].map((word) => [word, "bad"]),
]);

const toneOf = (word) => TONES.get(word) ?? "plain";
const pill = (word) => h(`span.pill.${toneOf(word)}`, null, word);
const banner = (...text) => h("p.banner", { role: "alert" }, text);
const note = (...text) => h("p.note", null, text);
const block = (text) => h("pre", null, text);

// Pairs of a name and a value. Those without a value are left out.
function facts(pairs, kind = "facts") {
  const given = pairs.filter(([, value]) => value != null && value !== "");
  const pair = ([name, value]) => h("div", null, h("dt", null, name), h("dd", null, value));
  return h(`dl.${kind}`, null, given.map(pair));
}

// Its body is made when it is first opened.
function fold(summary, makeBody, open = false) {
  const details = h("details", { open: open ? "" : null }, h("summary", null, summary));
  const complete = () => details.children.length === 1 && details.append(...nodes([makeBody()]));
  details.addEventListener("toggle", complete);
  if (open) complete();
  return details;
}

// Buttons that call `show` with one page of `items` at a time, so that the document stays small.
function pager(items, show, size = PAGE_SIZE) {
  let start = 0;
  const place = h("span", { "aria-live": "polite" });
  const turn = (step) => {
    start = Math.max(
      0,
      Math.min(start + step * size, Math.floor((items.length - 1) / size) * size),
    );
    const end = Math.min(start + size, items.length);
    fill(place, `${count(start + 1)}–${count(end)} of ${count(items.length)}`);
    show(items.slice(start, end));
  };
  const steps = { First: -Infinity, Previous: -1, Next: 1, Last: Infinity };
  const button = ([label, step]) => h("button", { onclick: () => turn(step) }, label);
  turn(0);
  return items.length > size && h("div.pager", null, place, Object.entries(steps).map(button));
}

function paged(items, render, size) {
  const body = h("div.stack");
  return [pager(items, (some) => fill(body, some.map(render)), size), body];
}

// A column has a `name`, a `value` to sort by, and perhaps a `cell`, a `title` and `numeric`.
function table(label, columns, rows) {
  const body = h("tbody");
  const pages = h("div");
  const kind = (tag, column) => (column.numeric ? `${tag}.number` : tag);
  const cell = (column, row) => h(kind("td", column), null, (column.cell ?? column.value)(row));
  const line = (row) =>
    h(
      "tr",
      null,
      columns.map((column) => cell(column, row)),
    );
  const show = (sorted) =>
    fill(
      pages,
      pager(sorted, (some) => fill(body, some.map(line))),
    );
  const collator = new Intl.Collator("en", { numeric: true });

  const sort = (column, head) => {
    const sign = head.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    const compare = column.numeric
      ? (a, b) => (a ?? -1) - (b ?? -1)
      : (a, b) => collator.compare(a ?? "", b ?? "");
    for (const other of heads) other.removeAttribute("aria-sort");
    head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    show([...rows].sort((a, b) => sign * compare(column.value(a), column.value(b))));
  };
  const heads = columns.map((column, at) => {
    const button = h("button", { onclick: () => sort(column, heads[at]) }, column.name);
    return h(kind("th", column), { scope: "col", title: column.title }, button);
  });

  show(rows);
  const head = h("thead", null, h("tr", null, heads));
  return [h("div.card.scrolls", null, h("table", { "aria-label": label }, head, body)), pages];
}

const numbers = (name, value, format = count) => ({
  name,
  value,
  cell: (row) => format(value(row)),
  numeric: true,
});
