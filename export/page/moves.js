// Where each key takes the keyboard's mark. It also reaches frames that are too narrow to draw.

const MOVES = {
  ArrowUp: frame => frame.parent,
  ArrowDown: widestBelow,
  ArrowLeft: (frame, view) => beside(frame, view, -1),
  ArrowRight: (frame, view) => beside(frame, view, 1),
  Home: (frame, view) => view.zoom,
};

function widestBelow(frame, { zoom, side }) {
  if (frame.row >= zoom.row)
    return frame.childrenOn(side).reduce((a, b) => a && a.total[side] >= b.total[side] ? a : b, null);
  let below = zoom;
  while (below.parent !== frame) below = below.parent;
  return below;
}

function beside(frame, { zoom, side }, step) {
  const siblings = frame.row > zoom.row ? frame.parent.childrenOn(side) : [];
  return siblings[siblings.indexOf(frame) + step];
}

// What a screen reader says of the marked frame.
function announce(view, frame) {
  const siblings = frame.row > view.zoom.row ? frame.parent.childrenOn(view.side) : [frame];
  return [`${frame.label}: ${describeWeight(view, frame.total)}`, ...describeFrame(view, frame),
    `Row ${frame.row + 1}, ${siblings.indexOf(frame) + 1} of ${siblings.length}`,
    `${frame.childrenOn(view.side).length} below`].join(". ");
}
