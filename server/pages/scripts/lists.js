
// Moves a cursor over the builds of a history. What it says of one is that build's row in the table.
for (const figure of document.querySelectorAll("figure.history")) {
  const svg = figure.querySelector("svg"), cursor = svg.querySelector(".cursor");
  const count = Number(figure.dataset.builds), chosen = Number(figure.dataset.chosen);
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const facts = make("div", { role: "status" });
  const older = make("button", { textContent: "←", ariaLabel: "Older build", onclick: () => show(shown - 1) });
  const newer = make("button", { textContent: "→", ariaLabel: "Newer build", onclick: () => show(shown + 1) });
  const readout = make("div", { className: "readout" });
  readout.append(older, newer, facts);
  figure.append(readout);
  let shown = null;

  function factOf(cell) {
    const fact = make("span");
    fact.dataset.label = cell.dataset.label;
    fact.append(...cell.cloneNode(true).childNodes);
    return fact;
  }

  function show(wanted) {
    const index = Math.max(0, Math.min(count - 1, wanted));
    if (index === shown) return;
    shown = index;
    const row = document.getElementById(`build:${index}`), [verdict, build, ...rest] = row.cells;
    cursor.setAttribute("x", `${100 * index / count}%`);
    facts.dataset.kind = row.dataset.kind;
    facts.replaceChildren(...[build, verdict, ...rest].filter(cell => cell.textContent).map(factOf));
    facts.append(make("a", { href: build.querySelector("a").href, textContent: "Show its runs" }));
  }

  function pointAt(event) {
    const box = svg.getBoundingClientRect();
    show(Math.floor((event.clientX - box.x) / box.width * count));
  }

  const openRuns = () => facts.lastChild.click();

  // A finger is wider than a build, so a tap only chooses; the buttons then correct it.
  let isTouch = false;
  svg.addEventListener("pointerdown", event => isTouch = event.pointerType === "touch");
  svg.addEventListener("pointermove", pointAt);
  svg.addEventListener("click", event => {
    pointAt(event);
    if (!isTouch) openRuns();
  });
  svg.addEventListener("keydown", event => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const targets = { ArrowLeft: shown - 1, ArrowRight: shown + 1, PageUp: shown - 10, PageDown: shown + 10, Home: 0, End: count };
    if (event.key === "Enter") openRuns();
    if (!(event.key in targets)) return;
    event.preventDefault();
    show(targets[event.key]);
  });
  show(chosen);
}
