// What the user and the model said, with the effects in their places.

const ASIDES = ["resume", "interrupt", "approval", "compaction", "release"];

const speech = (kind, who, text) =>
  h(`div.speech.${kind}`, null, h("h4", null, who), h("div.prose", null, text));

function effectFold(ledger, entry) {
  const title = entry.effect === "model.complete" ? entry.result?.words : null;
  const summary = [h("code.title", null, firstLine(title ?? entry.title)), entry.marks.map(pill)];
  const link = () =>
    h("a", { href: address(ledger.number, "timeline", entry.seq) }, "Show in the timeline");
  const body = () => h("div.detail", null, effectBody(ledger, entry), h("p", null, link()));
  return h("div.card", null, fold(summary, body));
}

// Each is a function that makes an element.
function conversationItems(ledger) {
  const speaker = ledger.about.parent ? "Parent" : "User";
  const hasTurns = ledger.header.mode === "agent";
  const items = [];
  let lastPrompt;

  for (const entry of ledger.entries.filter((x) => !x.isMachinery)) {
    const { type, args, id, outcome } = entry.first;
    const reply = entry.effect === "model.complete" && textOf(entry.result?.value).trim();
    const speaker = hasTurns && String(id).startsWith("summary-") ? "Summary" : "Model";

    if (type === "turn")
      items.push(() => speech("user", speaker, textOf(entry.first)));
    if (ASIDES.includes(type) || (type === "yield" && outcome !== "done"))
      items.push(() => h("p.aside", null, entry.title));
    if (
      entry.effect === "model.complete" &&
      !hasTurns &&
      args?.prompt &&
      args.prompt !== lastPrompt
    ) {
      lastPrompt = args.prompt;
      items.push(() => speech("user", "Prompt", args.prompt));
    }
    if (reply) items.push(() => speech("model", speaker, reply));
    if (entry.isEffect && (entry.effect !== "model.complete" || entry.marks.length))
      items.push(() => effectFold(ledger, entry));
  }
  return items;
}

function conversationView(ledger) {
  const items = conversationItems(ledger);
  if (!items.length) return note("Nothing was said or done.");
  return h(
    "div.conversation",
    null,
    paged(items, (make) => make()),
  );
}
