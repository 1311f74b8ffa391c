// Turns a graph's settings, which are text as in a link, into the view to draw.
//
// Settings: {event, widths, process, function, direction, zoom: [labels], search, sort}, each
// optional. What does not fit the profile is left out of the view, and named in its `problems`.

const SORT_KEYS = ["self", "total", "selfChange", "totalChange"];

// Remembers the last result, until an argument changes.
function cached(compute) {
  let last, result;
  return (...now) => {
    if (!last || now.some((argument, i) => argument !== last[i])) result = compute(...now);
    last = now;
    return result;
  };
}

// For each name, whether it has the text in either case or fits the /pattern/.
// A pattern can take hours, so one that only a link asks for is not run.
function search(names, query, isFromUser) {
  if (!query) return {};
  const [, source, flags] = /^\/(.+)\/(i?)$/s.exec(query) ?? [], text = query.toLowerCase();
  if (!source) return { matches: names.map(name => name.toLowerCase().includes(text)) };
  try {
    const pattern = new RegExp(source, flags);
    if (!isFromUser) return { isSearchWaiting: true };
    return { matches: names.map(name => pattern.test(name)) };
  } catch (error) {
    return { searchError: `This is not a valid pattern: ${error.message.split(": ").pop().toLowerCase()}.` };
  }
}

// The frame in the first row, or null if the function is in no stack.
function firstFrame(tree, root, name, direction) {
  const nodes = name === undefined ? [root] : tree.callsOf(name, root);
  if (nodes.length === 0) return null;
  if (direction === "callees") return new CalleeFrame(tree, null, nodes);
  return name === undefined ? CallerFrame.bottomUp(tree, root) : CallerFrame.around(tree, nodes);
}

class Profile {
  constructor(data) {
    this.data = data;
    this.isComparison = data.events.some(event => event.baselineRuns > 0);
    this.tree = cached(event => new CallTree(event, data.names, this.isComparison));
    this.search = cached((query, isFromUser) => search(data.names, query, isFromUser));
    this.usersSearches = new Set(); // typed or confirmed on this page
    this.firstFrame = cached(firstFrame);
    this.stacks = cached(frame => frame.stacks());
  }

  // The view's own `settings` are those that fit.
  view(wanted) {
    const { data, isComparison } = this, settings = { search: wanted.search }, problems = [];
    const choose = (key, choices, noun) => {
      if (choices.includes(wanted[key])) settings[key] = wanted[key];
      else if (key in wanted) problems.push(`the ${noun} ${quoted(wanted[key])}`);
      return choices.indexOf(settings[key]);
    };
    const tree = this.tree(data.events[Math.max(0, choose("event", data.events.map(event => event.name), "event"))]);
    const processes = tree.children(0);
    const root = processes[choose("process", processes.map(node => tree.label(node)), "process")] ?? 0;
    const sides = tree.compared ? [CANDIDATE, BASELINE] : [tree.event.runs ? CANDIDATE : BASELINE];
    choose("widths", sides.map(side => SIDE_NAMES[side]), "side");
    choose("direction", ["callees", "callers"], "direction");
    choose("sort", tree.compared ? SORT_KEYS : SORT_KEYS.slice(0, 2), "column");
    const direction = settings.direction ?? "callees";

    let first = this.firstFrame(tree, root, wanted.function, direction);
    if (first) settings.function = wanted.function;
    else problems.push(`the function ${quoted(wanted.function)}`);
    first ??= this.firstFrame(tree, root, undefined, direction);
    const zoom = followPath(first, wanted.zoom ?? [], problems);
    settings.zoom = zoom.path;

    // Unless a side was asked for, code that is gone is drawn from the baseline.
    const side = settings.widths ? SIDE_NAMES.indexOf(settings.widths) : sides.find(each => zoom.total[each]) ?? sides[0];
    const sort = settings.sort ?? (tree.compared ? "selfChange" : "self");
    return { settings, problems, tree, processes, root, direction, zoom, side, sort, isComparison,
      stacks: this.stacks(zoom), positions: data.positions, losses: data.losses,
      ...this.search(wanted.search, this.usersSearches.has(wanted.search)) };
  }
}

// The frame that the labels lead to, or the last one that exists.
function followPath(frame, labels, problems) {
  for (const label of labels) {
    const next = frame.children.find(child => child.label === label);
    if (!next) {
      problems.push(`a frame ${quoted(label)} under ${quoted(frame.label)}`);
      break;
    }
    frame = next;
  }
  return frame;
}
