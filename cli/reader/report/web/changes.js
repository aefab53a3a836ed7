// The diff: a stage's patch where there is one, and otherwise what the ledger shows.

const FILES_A_PAGE = 25;
const FILES_OPEN_MAX = 8;
const DIFF_LINES_A_PAGE = 1000;
const LINE_KINDS = new Map([
  ["+", "added"],
  ["-", "removed"],
  ["@", "hunk"],
]);

function diffBlock(lines) {
  const pre = h("pre.diff");
  const line = (text) => h(`span.${LINE_KINDS.get(text[0]) ?? "same"}`, null, `${text}\n`);
  return [pre, pager(lines, (some) => fill(pre, some.map(line)), DIFF_LINES_A_PAGE)];
}

// The lines of an fs.write or an fs.edit, as in a diff.
function editOf(entry) {
  const { args } = entry.final;
  const signed = (sign, text) =>
    text
      ? String(text)
          .replace(/\r?\n$/, "")
          .split(/\r?\n/)
          .map((x) => sign + x)
      : [];
  if (entry.effect === "fs.edit") return [...signed("-", args?.old), ...signed("+", args?.new)];
  if (entry.effect !== "fs.write") return null;
  return args?.base64 ? ["@@ not text @@"] : signed("+", args?.text);
}

// From the workspace, as the end record has it.
function relativePath(ledger, path) {
  const parts = [];
  const top = `${ledger.header.workspace}/`;
  for (const part of (String(path).startsWith("/") ? path : top + path).split("/")) {
    if (part === "..") parts.pop();
    else if (part && part !== ".") parts.push(part);
  }
  const whole = `/${parts.join("/")}`;
  return whole.startsWith(top) ? whole.slice(top.length) : whole;
}

function editsIn(ledger) {
  return ledger.entries.flatMap((entry) => {
    const delegate = delegateOf(ledger, entry);
    if (delegate?.number != null) return editsIn(ledgerOf(delegate.number));
    const isEdit = ["fs.write", "fs.edit"].includes(entry.effect) && entry.result?.status === "ok";
    return isEdit ? [{ ledger, entry, path: relativePath(ledger, entry.final.args?.path) }] : [];
  });
}

// Git quotes a name with unusual bytes as C does.
function unquote(name) {
  if (!name.startsWith('"')) return name;
  const escapes = { a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" };
  const byte = (_, x) => (x.length === 3 ? String.fromCharCode(parseInt(x, 8)) : (escapes[x] ?? x));
  const bytes = String.fromCharCode(...new TextEncoder().encode(name.slice(1, -1)));
  return textOf({ base64: btoa(bytes.replace(/\\([0-3][0-7]{2}|.)/g, byte)) });
}

// The first line of each part names the same file twice.
function patchedFiles(patch) {
  return patch
    .split(/(?:^|\n)diff --git /)
    .slice(1)
    .map((part) => {
      const [names, ...lines] = part.replace(/\n$/, "").split("\n");
      const hunk = lines.findIndex((line) => line.startsWith("@@"));
      const head = hunk < 0 ? lines : lines.slice(0, hunk);
      const has = (start) => head.some((line) => line.startsWith(start));
      return {
        path: unquote(names.slice(Math.ceil(names.length / 2))).slice(2),
        change: has("new file") ? "added" : has("deleted file") ? "deleted" : "modified",
        lines: lines.filter(
          (line, at) => at >= head.length || !/^(index|---|\+\+\+|\w+ file mode 100644)/.test(line),
        ),
      };
    });
}

function changedFiles(ledger) {
  const files = new Map();
  const add = (file) => files.set(file.path, { ...files.get(file.path), ...file });
  for (const record of ledger.records.filter((x) => ["end", "release"].includes(x.type)))
    list(record.changes).forEach(add);
  for (const [path, edits] of groupBy(editsIn(ledger), (edit) => edit.path)) add({ path, edits });
  for (const file of patchedFiles(ledger.patch ?? ""))
    add({ ...file, lines: [...(files.get(file.path)?.lines ?? []), ...file.lines] });
  return [...files.values()].sort((a, b) => (a.path < b.path ? -1 : 1));
}

function editView({ ledger, entry }) {
  const link = h(
    "a",
    { href: address(ledger.number, "timeline", entry.seq) },
    `${entry.effect} #${entry.seq}`,
  );
  return h(
    "div",
    null,
    note(link, ledger.about.parent && " by a delegate"),
    diffBlock(editOf(entry)),
  );
}

function fileView(file, open) {
  const summary = [
    h("code.title", null, file.path),
    file.size != null && h("span.faint", null, counted(file.size, "byte")),
    file.setid && pill("set-id"),
    pill(file.change ?? (file.deleted ? "deleted" : "changed")),
  ];
  const body = () => {
    if (file.lines) return diffBlock(file.lines);
    if (file.edits) return paged(file.edits, editView, 10);
    if (file.link) return note(`A link to ${file.link}`);
    return note("The ledger does not have its contents.");
  };
  return h("div.card.file", null, fold(summary, body, open && Boolean(file.lines ?? file.edits)));
}

function changesView(ledger) {
  const { files } = ledger;
  const ends = ledger.records.filter((record) => record.type === "end");
  const git = ends.flatMap((end) => list(end.git_changes)).map(pretty);
  const source = ledger.patch
    ? "The patch of what was staged and not released when this page was written."
    : "The files that changed, with what fs.write and fs.edit put in them. " +
      "What a command wrote is not in the ledger; a run with --stage has a whole patch.";
  return [
    ledger.patch_flaw && banner(`The staged changes are not all shown: ${ledger.patch_flaw}`),
    ends.some((end) => end.changes_complete === false) && banner("This list is not complete."),
    git.length > 0 && banner(`Git's control files changed: ${git.join(", ")}`),
    note(files.length ? source : "No change to a file is on record."),
    paged(files, (file, at) => fileView(file, at < FILES_OPEN_MAX), FILES_A_PAGE),
  ];
}
