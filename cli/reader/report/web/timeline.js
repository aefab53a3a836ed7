// A lane for each handler, over a list of entries of which only those in sight are in the document.

const ROW_HEIGHT = 30; // as in page.css
const ROWS_DRAWN = 40;
const ROWS_ABOVE = 6; // the one that is jumped to
const LANE_WIDTH = 1000;
const LANES_MAX = 12;

function spanOf(ledger, entry) {
  const scale = (LANE_WIDTH - 4) / Math.max(ledger.clock, 1);
  const from = Math.round(entry.at * scale);
  return [from, Math.max(Math.round(entry.until * scale) - 1, from + 4)];
}

// One path for all bars of a tone, so that their number does not matter.
function bars(ledger, entries) {
  const spans = new Set(entries.map((entry) => spanOf(ledger, entry).join(" 0H")));
  return [...spans].map((span) => `M${span}V1H${parseInt(span)}Z`).join("");
}

function lane(ledger, name, entries, choose) {
  const byTone = groupBy(entries, (entry) => entry.tone);
  const path = (tone) => h(`path.${tone}`, { d: bars(ledger, byTone.get(tone) ?? []) });
  const cursor = h("path.cursor");
  const onclick = (event) => {
    const box = event.currentTarget.getBoundingClientRect();
    const x = ((event.clientX - box.left) / box.width) * LANE_WIDTH;
    const distance = (entry) => {
      const [from, to] = spanOf(ledger, entry);
      return Math.max(from - x, x - to, 0);
    };
    choose(entries.reduce((best, entry) => (distance(entry) < distance(best) ? entry : best)));
  };
  const shape = {
    viewBox: `0 0 ${LANE_WIDTH} 1`,
    preserveAspectRatio: "none",
    "aria-hidden": true,
  };
  const label = h("span", null, name, " ", h("span.faint", null, count(entries.length)));
  const svg = h("svg", { ...shape, onclick }, ["plain", "warn", "bad"].map(path), cursor);
  return {
    element: h("div.lane", null, label, svg),
    point: (entry) =>
      cursor.setAttribute("d", bars(ledger, entries.includes(entry) ? [entry] : [])),
  };
}

function axis(ledger) {
  const tick = (part) => h("span", null, part ? duration(ledger.clock * part) : "0");
  return h("div.lane", null, h("span"), h("div.axis", null, [0, 0.25, 0.5, 0.75, 1].map(tick)));
}

class Timeline {
  constructor(ledger) {
    this.ledger = ledger;
    this.rows = h("div.rows");
    this.sheet = h("div", null, this.rows);
    this.list = h(
      "div.list",
      {
        role: "listbox",
        tabindex: 0,
        "aria-label": "Effects and events",
        onscroll: () => this.draw(),
        onkeydown: (event) => this.onKey(event),
      },
      this.sheet,
    );
    this.detail = h("div.detail", {
      tabindex: 0,
      role: "region",
      "aria-label": "The chosen entry",
    });

    const effects = ledger.entries.filter((entry) => entry.isEffect && !entry.isMachinery);
    const handlers = [...groupBy(effects, (entry) => entry.handler)];
    const choose = (entry) => this.reveal(entry);
    this.lanes = handlers
      .slice(0, LANES_MAX)
      .map(([name, some]) => lane(ledger, name, some, choose));
    this.element = h(
      "div.card",
      null,
      effects.length > 0 &&
        h(
          "div.lanes",
          null,
          this.lanes.map((x) => x.element),
          axis(ledger),
        ),
      this.makeFilters(handlers.map(([name]) => name)),
      h("div.split", null, this.list, this.detail),
    );
  }

  makeFilters(handlers) {
    const oninput = () => this.filter();
    const option = (name) => h("option", { value: name }, name || "All handlers");
    const hint = "Search commands and output";
    this.search = h("input", { type: "search", placeholder: hint, "aria-label": hint, oninput });
    this.handler = h("select", { "aria-label": "Handler", oninput }, ["", ...handlers].map(option));
    this.marked = h("input", { type: "checkbox", name: "marked", oninput });
    this.machinery = h("input", { type: "checkbox", name: "machinery", oninput });
    this.tally = h("span.faint.tally", { "aria-live": "polite" });
    return h(
      "div.filters",
      null,
      this.search,
      this.handler,
      h("label", null, this.marked, "Denials and leaks"),
      h("label", { title: "What EZAF does to run an agent or a CLI" }, this.machinery, "Machinery"),
      this.tally,
    );
  }

  matches(entry) {
    const wanted = this.search.value.toLowerCase();
    const marked = () => entry.marks.some((mark) => ["leak", "blocked", "denied"].includes(mark));
    const text = () => [
      entry.effect,
      entry.title,
      ...entry.marks,
      ...streamsOf(entry).map((x) => x.text),
    ];
    return (
      (this.machinery.checked || !entry.isMachinery || marked()) &&
      (!this.handler.value || entry.handler === this.handler.value) &&
      (!this.marked.checked || marked()) &&
      (!wanted || (entry.haystack ??= text().join("\n").toLowerCase()).includes(wanted))
    );
  }

  filter(wanted = this.chosen) {
    this.shown = this.ledger.entries.filter((entry) => this.matches(entry));
    this.sheet.style.height = `${this.shown.length * ROW_HEIGHT}px`;
    fill(this.tally, `${count(this.shown.length)} of ${count(this.ledger.entries.length)}`);
    this.list.scrollTop = (this.shown.indexOf(wanted) - ROWS_ABOVE) * ROW_HEIGHT;
    this.choose(this.shown.includes(wanted) ? wanted : this.shown[0]);
  }

  // Without a record to go to, it starts at what most needs a look.
  open(seq) {
    const { entries, bySeq } = this.ledger;
    const first = (tone) => entries.find((x) => x.isEffect && !x.isMachinery && x.tone === tone);
    if (bySeq.has(seq)) this.reveal(bySeq.get(seq));
    else this.filter(this.chosen ?? first("bad") ?? first("warn") ?? first("plain"));
  }

  // Clears the filters if they hide it.
  reveal(entry) {
    if (!this.matches(entry)) {
      this.search.value = this.handler.value = "";
      this.marked.checked = false;
      this.machinery.checked = entry.isMachinery;
    }
    this.filter(entry);
    this.list.focus({ preventScroll: true });
    this.element.scrollIntoView({ block: "nearest" });
  }

  choose(entry) {
    const top = this.shown.indexOf(entry) * ROW_HEIGHT;
    const lowest = top + ROW_HEIGHT - this.list.clientHeight;
    this.chosen = entry;
    this.list.scrollTop = Math.min(top, Math.max(this.list.scrollTop, lowest));
    this.draw();
    for (const { point } of this.lanes) point(entry);
    fill(this.detail, entry ? entryView(this.ledger, entry) : note("Nothing matches."));
    this.detail.scrollTop = 0;
  }

  // Also puts it in the address, so that a link or the Back button leads to it.
  pick(entry) {
    this.choose(entry);
    if (entry) history.replaceState(null, "", address(this.ledger.number, "timeline", entry.seq));
  }

  draw() {
    const start = Math.max(Math.floor(this.list.scrollTop / ROW_HEIGHT) - 5, 0);
    const some = this.shown.slice(start, start + ROWS_DRAWN);
    this.rows.style.top = `${start * ROW_HEIGHT}px`;
    fill(
      this.rows,
      some.map((entry, at) => this.row(entry, start + at)),
    );
    this.list.setAttribute("aria-activedescendant", `entry-${this.chosen?.seq}`);
  }

  row(entry, at) {
    const kind = !entry.isEffect ? "event" : entry.effect === "model.complete" ? "reply" : "code";
    const attributes = {
      id: `entry-${entry.seq}`,
      role: "option",
      "aria-selected": entry === this.chosen,
      "aria-posinset": at + 1,
      "aria-setsize": this.shown.length,
      onclick: () => this.pick(entry),
    };
    return h(
      `div.row.${kind}`,
      attributes,
      h("span.seq", null, entry.seq),
      h("span.handler", null, entry.handler),
      h("span.title", null, firstLine(entry.title)),
      entry.marks.slice(0, 2).map(pill),
    );
  }

  onKey(event) {
    const page = Math.floor(this.list.clientHeight / ROW_HEIGHT);
    const steps = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1, PageDown: page, PageUp: -page };
    const step = { ...steps, Home: -Infinity, End: Infinity }[event.key];
    if (!step || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    const at = this.shown.indexOf(this.chosen) + step;
    this.pick(this.shown[Math.max(Math.min(at, this.shown.length - 1), 0)]);
  }
}
