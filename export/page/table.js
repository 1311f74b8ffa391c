// The lists under a graph: the frames of the next row, and the top functions.

const TOP_FUNCTIONS = 30, NEXT_FRAMES = 8;

function addButton(parent, text, onclick) {
  return Object.assign(addElement(parent, "button", text), { type: "button", onclick });
}

// On a phone, few frames have room for a name or a finger.
function showNextFrames(list, view, zoomTo) {
  const { tree, zoom, side } = view, frames = zoom.childrenOn(side).sort((a, b) => b.total[side] - a.total[side]);
  list.replaceChildren();
  for (const frame of frames.slice(0, NEXT_FRAMES)) {
    const button = addButton(addElement(list, "li"), "", () => zoomTo(frame));
    addElement(button, "span", frame.label);
    addElement(button, "small", amount(tree, frame.total[side]) + (tree.compared ? ` (${signedAmount(tree, frame.change)})` : ""));
  }
  if (frames.length > NEXT_FRAMES) addElement(list, "li", `and ${(frames.length - NEXT_FRAMES).toLocaleString("en")} more`);
}

// Each has a heading, its text for a row, and the key that it sorts by, if any.
function figureColumns({ tree, side, zoom }) {
  const pair = (heading, key) => [
    [heading, row => amount(tree, row[key]), key],
    tree.compared ? [`${heading} change`, row => signedAmount(tree, row[`${key}Change`]), `${key}Change`]
      : [`${heading} %`, row => percent(row[key], zoom.total[side])],
  ];
  return [...pair("Self", "self"), ...pair("Total", "total")];
}

function showHeadings(head, columns, sort, sortBy) {
  const focused = [...head.cells].findIndex(cell => cell.contains(document.activeElement));
  head.replaceChildren();
  for (const [heading, , key] of [["Function"], ...columns]) {
    const cell = addElement(head, "th", key ? "" : heading);
    if (key) addButton(cell, heading, () => sortBy(key));
    if (key === sort) cell.setAttribute("aria-sort", "descending");
  }
  head.cells[focused]?.querySelector("button")?.focus();
}

function showTopFunctions(table, view, { sortBy, select }) {
  const { tree, side, stacks, matches, sort } = view, columns = figureColumns(view);
  showHeadings(table.tHead.rows[0], columns, sort, sortBy);
  const rows = tree.functions(stacks, side).filter(row => !matches || matches[row.id]);
  rows.sort((a, b) => Math.abs(b[sort]) - Math.abs(a[sort]) || b.total - a.total);
  table.tBodies[0].replaceChildren();
  for (const row of rows.slice(0, TOP_FUNCTIONS)) {
    const line = addElement(table.tBodies[0], "tr"), name = tree.names[row.id];
    addButton(addElement(line, "td"), name, () => select(name)).title = name;
    for (const [, text] of columns) addElement(line, "td", text(row));
  }
}
