
// Names come from traces. They reach the page only as textContent or as pixels.
const TOP_FUNCTIONS = 30;

const percent = (part, whole) => `${(whole ? 100 * part / whole : 0).toFixed(1)}%`;

function addElement(parent, tag, text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text }));
}

// Tests names for a /pattern/, or else for text in either case.
function matcher(query) {
  try {
    if (/^\/.+\/$/s.test(query)) return RegExp.prototype.test.bind(new RegExp(query.slice(1, -1)));
  } catch {
    // Not a pattern, or not yet: take it as text.
  }
  return name => name.toLowerCase().includes(query.toLowerCase());
}

class FlameGraph {
  constructor(section) {
    this.part = name => section.querySelector(`.flame-${name}`);
    this.data = JSON.parse(section.querySelector("script").textContent);
    this.picture = new FlameCanvas(this.part("scroll"));
    for (const event of this.data.events) addElement(this.part("event"), "option", event.name);
    this.listen();
    this.chooseEvent();
  }

  listen() {
    const { part, picture } = this, redraw = () => picture.show(this.view);
    part("event").onchange = () => this.chooseEvent();
    part("side").onchange = () => this.update({ side: Number(part("side").value), zoom: 0 });
    part("reset").onclick = () => this.update({ zoom: 0 });
    part("search").oninput = () => this.search();
    part("scroll").onscroll = () => picture.draw();
    picture.canvas.onclick = pointer => this.update({ zoom: picture.nodeAt(pointer) ?? this.view.zoom });
    picture.canvas.onmousemove = pointer => this.showTip(picture.nodeAt(pointer), pointer);
    picture.canvas.onmouseleave = () => this.showTip();
    addEventListener("keydown", ({ key }) => key === "Escape" && this.update({ zoom: 0 }));
    new ResizeObserver(() => requestAnimationFrame(redraw)).observe(part("scroll"));
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
  }

  chooseEvent() {
    const tree = new CallTree(this.data.events[this.part("event").selectedIndex], this.data.names);
    const side = tree.event.runs ? CANDIDATE : BASELINE;
    this.part("side").value = side;
    this.part("side").hidden = this.part("legend").hidden = !tree.compared;
    this.update({ tree, side, zoom: 0, order: tree.compared ? "selfChange" : "self" });
  }

  search() {
    const query = this.part("search").value;
    this.update({ matches: query ? this.data.names.map(matcher(query)) : null });
  }

  update(changes) {
    const { tree, side, zoom, matches } = this.view = { ...this.view, ...changes };
    const total = tree.total[side];
    this.picture.show(this.view);
    this.showTip();
    this.showTable();
    this.part("reset").disabled = !zoom;
    this.part("summary").textContent = `${tree.label(zoom)}: ${this.describeTotal(zoom)}`;
    this.part("matched").textContent =
      matches ? `${percent(tree.matched(zoom, side, matches), total[zoom])} matched` : "";
  }

  describeTotal(node) {
    const { tree, side } = this.view, total = tree.total[side];
    if (!tree.compared) return `${tree.format(total[node])} (${percent(total[node], total[0])})`;
    const before = tree.total[BASELINE][node], change = tree.change(node);
    const relative = before ? `${change > 0 ? "+" : ""}${percent(change, before)}` : "new";
    return `${tree.format(before)} → ${tree.format(tree.total[CANDIDATE][node])} per run ` +
      `(${tree.formatChange(change)}, ${relative})`;
  }

  // Where in its source a frame spends most, if the binary had debug information.
  describePosition(node) {
    const [file, line, isInlined] = this.data.positions[this.view.tree.event.positions?.[node] ?? 0];
    const path = this.data.names[file];
    return (path && line ? `\nHeaviest line ${path}:${line}` : "") + (isInlined ? "\nInlined into its caller" : "");
  }

  showTip(node, pointer) {
    const { tree, side } = this.view, tip = this.part("tip");
    tip.hidden = node === undefined;
    if (tip.hidden) return;
    const self = tree.self.map(values => tree.format(values[node]));
    const own = tree.compared ? `${self[BASELINE]} → ${self[CANDIDATE]}`
      : `${self[side]} (${percent(tree.self[side][node], tree.total[side][0])})`;
    tip.firstChild.textContent = tree.label(node);
    tip.lastChild.textContent = `Total ${this.describeTotal(node)}\nSelf ${own}${this.describePosition(node)}`;
    const place = (at, size, room) => `${Math.max(0, at + 14 + size < room - 16 ? at + 14 : at - 8 - size)}px`;
    tip.style.left = place(pointer.clientX, tip.offsetWidth, innerWidth);
    tip.style.top = place(pointer.clientY, tip.offsetHeight, innerHeight);
  }

  // Each column has a heading, its text for a row, and the key that it sorts by, if any.
  columns() {
    const { tree, side, zoom } = this.view;
    const pair = (heading, key) => [
      [heading, row => tree.format(row[key]), key],
      tree.compared ? [`${heading} change`, row => tree.formatChange(row[`${key}Change`]), `${key}Change`]
        : [`${heading} %`, row => percent(row[key], tree.total[side][zoom])],
    ];
    return [["Function", row => tree.names[row.id]], ...pair("Self", "self"), ...pair("Total", "total")];
  }

  showTable() {
    const { tree, side, zoom, matches, order } = this.view, columns = this.columns();
    const head = this.part("top").tHead.rows[0], body = this.part("top").tBodies[0];
    head.replaceChildren();
    for (const [heading, , key] of columns) {
      const cell = addElement(head, "th", key ? "" : heading);
      if (key) addElement(cell, "button", heading).onclick = () => this.update({ order: key });
      if (key === order) cell.setAttribute("aria-sort", "descending");
    }
    const rows = tree.functions(zoom, side).filter(row => !matches || matches[row.id]);
    rows.sort((a, b) => Math.abs(b[order]) - Math.abs(a[order]) || b.total - a.total);
    body.replaceChildren();
    for (const row of rows.slice(0, TOP_FUNCTIONS)) {
      const line = addElement(body, "tr"), name = tree.names[row.id];
      for (const [, text] of columns) addElement(line, "td", text(row));
      line.title = name;
      line.onclick = () => {
        this.part("search").value = name;
        this.update({ matches: tree.names.map(other => other === name) });
      };
    }
  }
}

for (const section of document.querySelectorAll(".flame")) new FlameGraph(section);
