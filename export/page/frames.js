// The frames that a graph draws, merged from a CallTree towards callees or towards callers.
//
// A frame makes its children when they are first asked for, so only what is looked at costs time.
// Each has `label`, `parent`, `row`, a `total` for each side, and `node`, one of the nodes that it merges.

const heaviestFirst = (a, b) =>
  b.total[CANDIDATE] - a.total[CANDIDATE] || b.total[BASELINE] - a.total[BASELINE] || a.node - b.node;

function addToGroup(groups, key, item) {
  const group = groups.get(key);
  if (group) group.push(item);
  else groups.set(key, [item]);
}

class Frame {
  #children;

  constructor(tree, parent, node) {
    this.tree = tree;
    this.parent = parent;
    this.node = node;
    this.row = parent ? parent.row + 1 : 0;
    this.label = tree.label(node);
  }

  get children() {
    return this.#children ??= this.makeChildren();
  }

  get change() {
    return this.total[CANDIDATE] - this.total[BASELINE];
  }

  // The labels that lead from the first frame to this one.
  get path() {
    const labels = [];
    for (let frame = this; frame.parent; frame = frame.parent) labels.push(frame.label);
    return labels.reverse();
  }

  // Those that have a width on this side.
  childrenOn(side) {
    return this.children.filter(child => child.total[side] > 0);
  }
}

// Merges `nodes`, of which none is below another. Its children are their callees.
class CalleeFrame extends Frame {
  constructor(tree, parent, nodes) {
    super(tree, parent, nodes[0]);
    this.nodes = nodes;
    this.total = tree.total.map(total => sumAt(total, nodes));
  }

  get self() {
    return this.tree.self.map(self => sumAt(self, this.nodes));
  }

  // Each node has a heaviest line, but that of their sum is not known.
  get position() {
    const positions = this.tree.event.positions ?? [];
    return this.nodes.every(node => positions[node] === positions[this.node]) ? positions[this.node] : 0;
  }

  // By name, so that two builds' graphs look alike.
  makeChildren() {
    const { tree } = this, groups = new Map();
    for (const node of this.nodes)
      for (const child of tree.children(node)) addToGroup(groups, tree.name[child], child);
    const children = [...groups.values()].map(nodes => new CalleeFrame(tree, this, nodes));
    return this.nodes.length > 1 ? children.sort((a, b) => a.label < b.label ? -1 : 1) : children;
  }

  stacks() {
    return { roots: this.nodes, self: this.tree.self, total: this.tree.total };
  }
}

// Merges walks up the tree that have met the same names so far. Its children are their next steps.
//
// All frames of a graph share `walks`: {weights, start, at}. Walk i began at node start[i], weighs
// what that node has in `weights`, and has reached at[i]. A frame has the walks from `from` up to
// `to`, and sorts them among its children in place, so memory does not grow with the depth.
class CallerFrame extends Frame {
  constructor(tree, parent, node, walks, from, to) {
    super(tree, parent, node);
    this.walks = walks;
    this.from = from;
    this.to = to;
    this.total = walks.weights.map(weights => {
      let sum = 0;
      for (let i = from; i < to; i++) sum += weights[walks.start[i]];
      return sum;
    });
    // A process can have the name of a function beside it.
    if (parent && !tree.isFunction(node)) this.label = `[process ${this.label}]`;
  }

  // The callers of `calls`, which are one function's outermost. Only this first frame has a `self`.
  static around(tree, calls) {
    const walks = { weights: tree.total, start: Int32Array.from(calls), at: Int32Array.from(calls, node => tree.parent[node]) };
    const frame = new CallerFrame(tree, null, calls[0], walks, 0, calls.length);
    frame.self = tree.self.map(self => tree.selfOf(calls, self));
    return frame;
  }

  // Every function below `root` by its own weight, and then its callers.
  static bottomUp(tree, root) {
    const leaves = [];
    for (let node = root; node < tree.end[root]; node++)
      if (tree.self[CANDIDATE][node] || tree.self[BASELINE][node]) leaves.push(node);
    const walks = { weights: tree.self, start: Int32Array.from(leaves), at: Int32Array.from(leaves) };
    return new CallerFrame(tree, null, root, walks, 0, leaves.length);
  }

  makeChildren() {
    const { tree, walks, from, to } = this, groups = new Map();
    if (this.parent && !tree.isFunction(this.node)) return [];
    const start = walks.start.slice(from, to), at = walks.at.slice(from, to);
    at.forEach((node, i) => addToGroup(groups, 2 * tree.name[node] + tree.isFunction(node), i));
    let next = from;
    return [...groups.values()].map(group => {
      for (const i of group) {
        walks.start[next] = start[i];
        walks.at[next++] = tree.parent[at[i]];
      }
      return new CallerFrame(tree, this, at[group[0]], walks, next - group.length, next);
    }).sort(heaviestFirst);
  }

  // The whole of every stack that one of its walks is on.
  stacks() {
    const { tree, walks } = this, hasCallees = walks.weights === tree.total;
    const self = tree.self.map(all => {
      const own = new Float64Array(all.length);
      for (const start of walks.start.subarray(this.from, this.to))
        for (let node = start, end = hasCallees ? tree.end[start] : start + 1; node < end; node++) own[node] = all[node];
      return own;
    });
    return { roots: [0], self, total: self.map(own => tree.totalsOf(own)) };
  }
}
