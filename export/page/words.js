// Figures and names as text. Names come from traces: they reach the page only as text or as pixels.

const LONGEST_QUOTE = 120;
const PHONE = matchMedia("(max-width: 640px)"); // as in flame.css
const TIME_UNITS = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]];

function addElement(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

// A screen reader repeats a live region whenever it is written.
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function showMessage(element, sentences) {
  element.hidden = sentences.length === 0;
  setText(element, sentences.join(" "));
}

const quoted = text => `“${text.length > LONGEST_QUOTE ? `${text.slice(0, LONGEST_QUOTE)}…` : text}”`;

function percent(part, whole) {
  const share = whole ? 100 * part / whole : 0;
  return share > 0 && share < 0.05 ? "<0.1%" : `${share.toFixed(1)}%`;
}

function amount({ event }, value, signDisplay = "auto") {
  if (event.unit !== "nanoseconds") {
    const digits = PHONE.matches && Math.abs(value) >= 1e6 ? { notation: "compact", maximumSignificantDigits: 4 }
      : { maximumFractionDigits: Math.abs(value) < 100 ? 1 : 0 };
    return value.toLocaleString("en", { signDisplay, ...digits }).replace(/B$/, "G"); // billions, not bytes
  }
  const [size, unit] = TIME_UNITS.find(([least]) => Math.abs(value) >= least) ?? [1, "ns"];
  return `${(value / size).toLocaleString("en", { signDisplay, maximumFractionDigits: 2 })} ${unit}`;
}

const signedAmount = (tree, value) => amount(tree, value, "exceptZero");

// `weights` has one for each side.
function describeWeight({ tree, side, isComparison }, weights) {
  if (!tree.compared) {
    const whose = isComparison ? ` per run of the ${SIDE_NAMES[side]}` : "";
    return `${amount(tree, weights[side])}${whose} (${percent(weights[side], tree.total[side][0])})`;
  }
  const before = weights[BASELINE], after = weights[CANDIDATE], change = after - before;
  const relative = before ? `${change > 0 ? "+" : ""}${(100 * change / before).toFixed(1)}%` : "new";
  return `${amount(tree, before)} → ${amount(tree, after)} per run` +
    (before || after ? ` (${signedAmount(tree, change)}, ${relative})` : "");
}

// A caller's width is not its own weight, but that of the function that the view starts from.
function describeWalk({ settings }, { path }) {
  const isBottomUp = settings.function === undefined, subject = isBottomUp ? path.shift() : settings.function;
  if (subject === undefined) return [];
  return [`${isBottomUp ? "Self" : "Total"} weight of ${quoted(subject)}${path.length ? " when called this way" : ""}`];
}

// Lines on what a frame's total leaves open.
function describeFrame(view, frame) {
  const lines = view.direction === "callers" ? describeWalk(view, frame) : [];
  if (frame.self) lines.push(`Self ${describeWeight(view, frame.self)}`);
  const [file, line, isInlined] = view.positions[frame.position ?? 0];
  if (view.tree.names[file] && line) lines.push(`Heaviest line ${view.tree.names[file]}:${line}`);
  if (isInlined) lines.push("Inlined into its caller");
  return lines;
}

// The end of a qualified name tells it from its neighbours: "ns::List<int>::add(int)" gives "add".
function lastPart(name) {
  let bare = name.slice(0, 1000);
  if (/^\[|operator\W/.test(bare)) return name;
  for (let length = Infinity; bare.length < length; bare = bare.replace(/<[^<>]*>|\([^()]*\)/g, ""))
    length = bare.length;
  return bare.replace(/ const$/, "").split(/::|\//).pop() || name;
}
