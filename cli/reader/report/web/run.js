// The view of one run.

function verdictCard(ledger, question) {
  const { verdict = "unknown", reason = "", evidence } = ledger.about.verdicts[question.id] ?? {};
  const link = (seq) => h("a", { href: address(ledger.number, "timeline", seq) }, `#${seq}`);
  const words = capital(reason)
    .split("`")
    .map((part, at) => (at % 2 ? h("code", null, part) : part));
  return h(
    "li.verdict",
    { id: question.id },
    h(
      "h3",
      null,
      h("span.faint", null, question.id),
      h("span", null, question.title),
      pill(verdict),
    ),
    h(
      "p",
      null,
      words,
      " ",
      list(evidence).map((seq) => [link(seq), " "]),
    ),
  );
}

function figures(ledger) {
  const totals = ledger.about.totals ?? {};
  const marked = (number, tone) => h(number ? `span.${tone}` : "span", null, count(number));
  return facts(
    [
      ["Duration", duration(totals.duration_ms ?? 0)],
      ["Effects", count(totals.effects)],
      ["Model calls", count(totals.model_calls)],
      ["Tokens", count(tokensOf(totals))],
      ["Cost", money(totals.cost_micro)],
      ["Files changed", count(ledger.files.length)],
      ["Denials", marked(denialsOf(totals), "warn")],
      ["Leaks", marked(totals.leaks, "bad")],
    ],
    "figures.card",
  );
}

const tokensOf = (totals) => (totals?.input_tokens ?? 0) + (totals?.output_tokens ?? 0);
const denialsOf = (totals) => (totals?.denied ?? 0) + (totals?.denials ?? 0);

function costView(ledger) {
  const usageOf = (record) =>
    record.effect === "model.complete" ? record.value?.usage : record.usage;
  const calls = ledger.records.filter(usageOf);
  const totals = ledger.about.totals ?? {};
  const kinds = Object.entries({
    input_tokens: "Tokens in",
    cache_read_tokens: "Read from cache",
    cache_write_tokens: "Written to cache",
    output_tokens: "Tokens out",
  });
  const link = (record) =>
    h(
      "a",
      { href: address(ledger.number, "timeline", record.seq) },
      `#${record.request ?? record.seq}`,
    );
  if (!calls.length) return note("No model was called.");
  return [
    facts(
      [
        ...kinds.map(([key, name]) => [name, count(totals[key])]),
        ["Cost", money(totals.cost_micro)],
      ],
      "figures.card",
    ),
    note(
      "Tokens in include those of the cache. ",
      totals.cost_micro == null
        ? "The run was given no --price, so its cost is not known."
        : "Costs are in the currency of the run's prices.",
    ),
    table(
      "Model calls",
      [
        { name: "Call", value: (record) => record.seq, cell: link },
        { name: "By", value: (record) => (record.run ? `delegate ${record.run}` : "this run") },
        ...kinds.map(([key, name]) => numbers(name, (record) => usageOf(record)[key])),
        numbers("Duration", (record) => record.duration_ms, duration),
        numbers("Cost", (record) => record.cost_micro, money),
      ],
      calls,
    ),
  ];
}

function settingsView(ledger) {
  const settings = ledger.records.findLast((record) => record.type === "resume") ?? ledger.header;
  const off = Object.entries(settings.layers_off ?? {}).map(
    ([name, why]) => `${name}: ${pretty(why)}`,
  );
  const more = {
    policy: "Policy",
    jail: "Jail",
    ui_jail: "The CLI's jail",
    limits: "Limits",
    cli: "Wrapped CLI",
  };
  return h(
    "div.stack",
    null,
    facts(
      [
        ["Task", settings.task],
        ["Workspace", settings.workspace],
        ["Git commit", settings.git_commit],
        ["Layers in force", list(settings.layers).join(", ")],
        ["Layers off", off.join("\n")],
        ["Secrets watched for", list(settings.secrets).join(", ")],
        ["Ledger", ledger.path],
        ["Head", `${ledger.head}, after ${counted(ledger.records.length, "sound record")}`],
        ["Version", settings.ezaf],
      ],
      "facts.card",
    ),
    Object.entries(more).map(
      ([key, name]) =>
        settings[key] &&
        h(
          "div.card.file",
          null,
          fold(name, () => block(pretty(settings[key]))),
        ),
    ),
  );
}

const TABS = new Map([
  ["timeline", (ledger) => (ledger.timeline ??= new Timeline(ledger)).element],
  ["conversation", conversationView],
  ["changes", changesView],
  ["cost", costView],
  ["settings", settingsView],
]);

function heading(ledger) {
  const { header, about } = ledger;
  const cli = header.cli?.name ?? header.cli;
  const started = new Date(header.time_ms).toLocaleString([], {
    dateStyle: "medium",
    timeStyle: "short",
  });
  const check =
    about.check &&
    `check ${about.check.passed ? "passed" : `failed with exit ${about.check.exit_code}`}`;
  const parts = [
    about.repeat != null && `repeat ${about.repeat}`,
    check,
    about.model,
    cli
      ? `${pretty(cli)}, wrapped in ${header.mode} mode`
      : header.mode !== "agent" && `ezaf ${header.mode}`,
    header.staged && "staged",
    started,
  ];
  return [
    h("h1", null, firstLine(about.task ?? `Run ${header.run}`, 160)),
    h("p.marks.faint", null, pill(about.outcome), parts.filter(Boolean).join("  ·  ")),
  ];
}

// Yields the elements, and a function that goes to a tab and perhaps to a record.
function runView(ledger) {
  const { about } = ledger;
  ledger.files ??= changedFiles(ledger);
  const panel = h("div", { id: "panel" });
  const links = new Map(
    [...TABS.keys()].map((tab) => [
      tab,
      h("a", { href: address(ledger.number, tab) }, capital(tab)),
    ]),
  );
  const go = (wanted, seq) => {
    const tab = TABS.has(wanted) ? wanted : "timeline";
    for (const [name, link] of links) link.setAttribute("aria-current", name === tab);
    fill(panel, TABS.get(tab)(ledger));
    if (tab === "timeline") ledger.timeline.open(seq);
  };
  const elements = [
    heading(ledger),
    about.flaw &&
      banner(
        h("strong", null, "This run is shown as far as its ledger is sound, and passes nothing. "),
        capital(about.flaw),
      ),
    figures(ledger),
    about.verdicts &&
      h(
        "ul.verdicts.card",
        { "aria-label": "Verdicts" },
        index.questions.map((x) => verdictCard(ledger, x)),
      ),
    h("nav.tabs", { "aria-label": "Views" }, [...links.values()]),
    panel,
  ];
  return { elements, go };
}
