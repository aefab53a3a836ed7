// The address after the # says what is shown: nothing for all runs, or LEDGER/TAB/SEQ.

const main = document.getElementById("main");
const [firstRow] = index.rows;
const isSingle = index.rows.length === 1 && firstRow.number != null && !index.notices.length;
let current = null;
let overview = null; // kept, so that it stays sorted

function showTrail(about) {
  const steps = [];
  for (let step = about; step; step = step.parent)
    steps.unshift(
      h(
        step === about ? "span" : "a",
        { href: step === about ? null : address(step.number) },
        step.run,
      ),
    );
  if (about && !isSingle) steps.unshift(h("a", { href: "#" }, "All runs"));
  fill(document.getElementById("trail"), h("b", null, "EZAF report"), steps);
}

function route() {
  const [name, tab, seq] = location.hash.slice(1).split("/");
  const about = abouts.get(parseInt(name)) ?? (isSingle ? firstRow : null);
  if (!current || current.about !== about) {
    const view = about ? runView(ledgerOf(about.number)) : { elements: (overview ??= runsView()) };
    fill(main, view.elements);
    showTrail(about);
    document.title = `${main.querySelector("h1").textContent} · EZAF report`;
    if (current) main.focus();
    scrollTo(0, 0);
    current = { about, go: view.go };
  }
  current.go?.(tab, parseInt(seq));
}

// A ledger's chain says nothing of whether its records make sense.
function tryRoute() {
  try {
    route();
  } catch (error) {
    current = null;
    fill(main, banner(`A record is not as expected (${error.message}). Read it with ezaf trace.`));
    throw error;
  }
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme
    ? dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
}

function onKey(event) {
  if (
    event.target.matches("input[type=search], select") ||
    event.altKey ||
    event.ctrlKey ||
    event.metaKey
  )
    return;
  const tab = main.querySelectorAll(".tabs a")[Number(event.key) - 1];
  const search = event.key === "/" && main.querySelector("input[type=search]");
  if (!tab && !search) return;
  event.preventDefault();
  (tab ?? search).focus();
  tab?.click();
}

// A link to where the address already points changes nothing, so the browser would not tell us.
function onClick(event) {
  if (event.target.closest("a")?.getAttribute("href") === location.hash) tryRoute();
}

for (const row of index.rows) learn(row, null);
document.getElementById("theme").addEventListener("click", switchTheme);
addEventListener("hashchange", tryRoute);
addEventListener("keydown", onKey);
addEventListener("click", onClick);
tryRoute();
