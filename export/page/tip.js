// The box beside the pointer or the keyboard's mark.

// `box` is as FlameCanvas gives it; without one the tip is hidden. `x` and `y` are in the window.
function showTip(tip, view, box, x, y) {
  tip.hidden = !box;
  if (!box) return;
  const { frame, narrow } = box;
  tip.firstChild.textContent = frame ? frame.label : describeNarrow(narrow);
  tip.lastChild.textContent = frame
    ? [`${frame.self ? "Total " : ""}${describeWeight(view, frame.total)}`, ...describeFrame(view, frame)].join("\n")
    : "Zoom in to see them, or change the direction to merge what they have in common.";
  const place = (at, size, room) => `${Math.max(0, at + 14 + size < room - 16 ? at + 14 : at - 14 - size)}px`;
  tip.style.left = place(x, tip.offsetWidth, innerWidth);
  tip.style.top = place(y, tip.offsetHeight, innerHeight);
}
