// The view of many runs. A row has the fields of a line of a batch's results, and from ledger.c its
// `number`, `delegates` and `flaw`.

const MODEL_COLUMNS_MAX = 6;
const BATCH_PASSES = "Whether an attempt passed is as its batch recorded it.";
const RUN_PASSES = "A run passes if it ended as done, its ledger is whole, and no verdict is fail.";
const SIGNS = new Map([
  ["pass", "✓"],
  ["fail", "✕"],
]);

const taskOf = (row) => row.task ?? "(no task)";
const modelOf = (row) => row.model ?? "(no model)";
const passesOf = (rows) => rows.filter((row) => row.passed === true).length;
const rateOf = (rows) => (rows.length ? passesOf(rows) / rows.length : null);
// Rounded down, so that 100% means all.
const percent = (rows) => `${Math.floor((100 * passesOf(rows)) / rows.length)}%`;

function costOf(rows) {
  const priced = rows.filter((row) => row.totals?.cost_micro != null);
  return priced.length ? sum(priced, (row) => row.totals.cost_micro) : null;
}

function rateCell(rows) {
  if (!rows.length) return "–";
  const bar = h("span");
  bar.style.width = percent(rows);
  return h(
    "span.rate",
    null,
    h("span.faint", null, `${count(passesOf(rows))}/${count(rows.length)}`),
    h("span.meter", null, bar),
    h("span", null, percent(rows)),
  );
}

function ratesTable(name, keyOf, rows, more) {
  const columns = [
    { name, value: ([key]) => key, cell: ([key]) => firstLine(key, 80) },
    ...more,
    rateColumn("Passed", () => true),
    numbers("Cost", ([, some]) => costOf(some), money),
  ];
  const label = `Pass rate by ${name.toLowerCase()}`;
  return h("section", null, h("h2", null, label), table(label, columns, [...groupBy(rows, keyOf)]));
}

function rateColumn(name, counts) {
  const value = ([, rows]) => rateOf(rows.filter(counts));
  return { name, value, cell: ([, rows]) => rateCell(rows.filter(counts)), numeric: true };
}

function verdictColumn({ id, title }) {
  const cell = (row) => {
    const { verdict = "unknown", reason = "", evidence } = row.verdicts?.[id] ?? {};
    const [seq] = list(evidence);
    const href = row.number != null && seq != null ? address(row.number, "timeline", seq) : null;
    const attributes = { href, title: `${verdict}: ${reason}`, "aria-label": `${id} ${verdict}` };
    return h(`a.sign.${toneOf(verdict)}`, attributes, SIGNS.get(verdict) ?? "?");
  };
  return { name: id, title, value: (row) => row.verdicts?.[id]?.verdict, cell };
}

function taskCell(row) {
  const name = firstLine(row.task ?? row.run, 60);
  const full = "This page is too large to hold the run. Use ezaf report on it alone";
  return [
    row.number == null
      ? h("span", { title: row.flaw ?? full }, name)
      : h("a", { href: address(row.number), title: row.run }, name),
    row.repeat != null && h("span.faint", null, ` ${row.repeat}`),
    row.flaw && [
      " ",
      h("span.pill.warn", { title: row.flaw }, row.number == null ? "no ledger" : "not whole"),
    ],
  ];
}

function runsTable(rows) {
  const result = (row) => (row.passed === true ? "pass" : "fail");
  const check = (row) =>
    row.check ? (row.check.passed ? "passed" : `exit ${row.check.exit_code}`) : "–";
  return table(
    "Runs",
    [
      { name: "Task", value: (row) => `${taskOf(row)} ${row.repeat ?? row.run}`, cell: taskCell },
      { name: "Result", value: result, cell: (row) => pill(result(row)) },
      { name: "Model", value: (row) => row.model },
      { name: "Outcome", value: (row) => row.outcome },
      ...(rows.some((row) => row.check) ? [{ name: "Check", value: check }] : []),
      ...index.questions.map(verdictColumn),
      numbers("Effects", (row) => row.totals?.effects),
      numbers("Denials", (row) => denialsOf(row.totals)),
      numbers("Tokens", (row) => tokensOf(row.totals)),
      numbers("Cost", (row) => row.totals?.cost_micro, money),
      numbers("Duration", (row) => row.totals?.duration_ms, duration),
    ],
    rows,
  );
}

function runsView() {
  const { rows } = index;
  const models = [...groupBy(rows, modelOf).keys()];
  const compared = models.length > 1 && models.length <= MODEL_COLUMNS_MAX ? models : [];
  const byModel = compared.map((model) => rateColumn(model, (row) => modelOf(row) === model));
  const flawed = rows.filter((row) => row.flaw).length;
  const total = (amount) => count(sum(rows, (row) => amount(row.totals)));
  return [
    h("h1", null, `${count(passesOf(rows))} of ${counted(rows.length, "run")} passed`),
    note(rows.some((row) => "repeat" in row) ? BATCH_PASSES : RUN_PASSES),
    index.notices.map((notice) => banner(notice)),
    flawed > 0 && banner(`${counted(flawed, "run")} without a whole ledger cannot pass.`),
    rows.length > 0 && [
      facts(
        [
          ["Pass rate", percent(rows)],
          ["Tasks", count(groupBy(rows, taskOf).size)],
          ["Models", count(models.length)],
          ["Tokens", total(tokensOf)],
          ["Cost", money(costOf(rows))],
          ["Denials", total(denialsOf)],
          ["Leaks", total((totals) => totals?.leaks)],
        ],
        "figures.card",
      ),
      ratesTable("Model", modelOf, rows, []),
      ratesTable("Task", taskOf, rows, byModel),
      h("h2", null, "Runs"),
      runsTable(rows),
      h(
        "p.note.legend",
        null,
        index.questions.map(({ id, title }) => h("span", null, h("b", null, id), ` ${title}`)),
      ),
    ],
  ];
}
