// Draws a view. Only frames that are wide enough to see and rows that are scrolled into sight are
// drawn, so the cost follows the window and not the profile.

const NARROWEST_FRAME = 1, NARROWEST_LABEL = 36, LABEL_MARGIN = 4; // CSS pixels
const FEWEST_LETTERS = 4;
const THEME = ["text", "faint", "panel", "plain", "match", "more", "less", "frame-saturation", "frame-lightness"];

class FlameCanvas {
  constructor(scroller) {
    this.scroller = scroller;
    this.canvas = scroller.querySelector("canvas");
    this.rows = []; // of boxes: {frame, x, width}
  }

  show(view) {
    const { zoom } = view, width = this.canvas.clientWidth, hasMoved = zoom !== this.view?.zoom;
    this.view = view;
    this.rowHeight = parseFloat(getComputedStyle(this.canvas).getPropertyValue("--row-height"));
    this.scale = width / zoom.total[view.side];
    this.rows = [];
    for (let frame = zoom; frame; frame = frame.parent) this.rows[frame.row] = [{ frame, x: 0, width }];
    for (let row; (row = this.rows.at(-1).flatMap(box => this.boxesBelow(box))).length; ) this.rows.push(row);

    // Never less than the whole profile's, or a zoom into noise would paint it red.
    this.largestChange = view.tree.largestChange;
    for (const row of this.rows.slice(zoom.row))
      for (const { frame } of row) this.largestChange = Math.max(this.largestChange, Math.abs(frame?.change ?? 0));
    this.canvas.parentNode.style.height = `${this.rows.length * this.rowHeight}px`;
    if (hasMoved) this.scrollToRows(zoom.row, Math.min(zoom.row + 3, this.rows.length - 1));
    this.draw();
  }

  // Neighbours that are too narrow to see share a box without a frame, so that their place does
  // not look like the parent's own time.
  boxesBelow({ frame: parent, x }) {
    const { side } = this.view, boxes = [];
    for (const frame of parent?.childrenOn(side) ?? []) {
      const width = frame.total[side] * this.scale, last = boxes.at(-1);
      if (width >= NARROWEST_FRAME) {
        boxes.push({ frame, x, width });
      } else if (last?.narrow) {
        last.narrow++;
        last.width += width;
      } else {
        boxes.push({ narrow: 1, x, width });
      }
      x += width;
    }
    return boxes;
  }

  boxAt({ offsetX, offsetY }) {
    const row = this.rows[Math.floor((offsetY + this.scroller.scrollTop) / this.rowHeight)];
    return row?.find(({ x, width }) => x <= offsetX && offsetX < x + width);
  }

  // Where a frame is, even one that is too narrow to have a box.
  placeOf(frame) {
    const { zoom, side } = this.view, y = frame.row * this.rowHeight - this.scroller.scrollTop;
    if (frame.row <= zoom.row) return { x: 0, y, width: this.canvas.clientWidth };
    let before = 0;
    for (let each = frame; each !== zoom; each = each.parent) {
      const siblings = each.parent.children;
      for (let i = 0; siblings[i] !== each; i++) before += siblings[i].total[side];
    }
    return { x: before * this.scale, y, width: frame.total[side] * this.scale };
  }

  scrollToRows(first, last = first) {
    const { scroller, rowHeight } = this;
    scroller.scrollTop = Math.min(first * rowHeight, Math.max(scroller.scrollTop, (last + 1) * rowHeight - scroller.clientHeight));
  }

  // Outlines the frame that the keyboard is on, or none.
  mark(frame) {
    this.marked = frame;
    if (frame) this.scrollToRows(frame.row);
    this.draw();
  }

  draw() {
    const { canvas, rowHeight, scroller: { clientHeight, scrollTop } } = this;
    const height = Math.min(clientHeight, this.rows.length * rowHeight);
    canvas.style.height = `${height}px`;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const pen = canvas.getContext("2d"), style = getComputedStyle(canvas);
    const theme = Object.fromEntries(THEME.map(name => [name, style.getPropertyValue(`--${name}`)]));
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `12px ${style.fontFamily}`;
    pen.textBaseline = "middle";
    for (let row = Math.floor(scrollTop / rowHeight); row * rowHeight < scrollTop + height; row++)
      for (const box of this.rows[row] ?? []) this.drawBox(pen, theme, box, row * rowHeight - scrollTop);
    if (this.marked) this.drawMark(pen, theme, this.placeOf(this.marked));
  }

  drawBox(pen, theme, { frame, narrow, x, width }, y) {
    const fill = (colour, opacity) => {
      pen.fillStyle = colour;
      pen.globalAlpha = opacity;
      pen.fillRect(x, y, width > 3 ? width - 1 : width, this.rowHeight - 1);
      pen.globalAlpha = 1;
    };
    fill(theme.plain, frame ? 1 : 0.5);
    if (frame) {
      const [colour, opacity] = this.tint(theme, frame);
      fill(colour, frame.row < this.view.zoom.row ? opacity * 0.35 : opacity);
    }
    if (width < NARROWEST_LABEL) return;
    pen.fillStyle = frame ? theme.text : theme.faint;
    const label = shorten(pen, frame ? frame.label : describeNarrow(narrow), width - 2 * LABEL_MARGIN);
    pen.fillText(label, x + LABEL_MARGIN, y + this.rowHeight / 2);
  }

  // In two colours, so that it shows on any frame.
  drawMark(pen, theme, { x, y, width }) {
    for (const [colour, lineWidth] of [[theme.panel, 4], [theme.text, 2]]) {
      Object.assign(pen, { strokeStyle: colour, lineWidth });
      pen.strokeRect(x + 1, y + 1, Math.max(1, width - 3), this.rowHeight - 3);
    }
  }

  // A colour, and how much of it covers the plain one.
  tint(theme, { node, label, change }) {
    const { tree, matches } = this.view;
    if (node && matches?.[tree.name[node]]) return [theme.match, 1];
    if (tree.compared) {
      const share = Math.min(1, Math.abs(change) / this.largestChange || 0);
      return [change > 0 ? theme.more : theme.less, share ** 0.7];
    }
    if (!tree.isFunction(node)) return [theme.plain, 1];
    const hash = [...label.slice(0, 200)].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 9973, 7);
    const lightness = Number(theme["frame-lightness"]) + hash % 7 - 3;
    return [`hsl(${8 + hash % 38} ${Number(theme["frame-saturation"])}% ${lightness}%)`, matches ? 0.3 : 1];
  }
}

const describeNarrow = count => `${count.toLocaleString("en")} narrow frame${count === 1 ? "" : "s"}`;

// The name if it fits, or else as much of its last part as does. Nothing is better than a letter or two.
function shorten(pen, name, room) {
  const widthOf = text => pen.measureText(text.slice(0, room)).width;
  if (widthOf(name) <= room) return name;
  const text = lastPart(name);
  let shown = text;
  for (let length = Math.min(text.length, Math.floor(room)), width; (width = widthOf(shown)) > room; ) {
    length = Math.min(length - 1, Math.ceil(length * room / width));
    if (length < FEWEST_LETTERS) return "";
    shown = `${text.slice(0, length)}…`;
  }
  return shown;
}
