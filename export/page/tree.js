// The profile as the page gets it.

const CANDIDATE = 0, BASELINE = 1, SIDE_NAMES = ["candidate", "baseline"];
const FUNCTION_DEPTH = 2; // above it are the event and the processes

// One event's call tree. Nodes are numbered callers first, so the subtree of a node is the range
// from it to end[node]. `self` and `total` have an array for each side.
class CallTree {
  // In a comparison, weights are means per run.
  constructor(event, names, isComparison) {
    const count = event.nodes.length / 4;
    const column = (Type, at, divisor = 1) =>
      new Type(count).map((_, node) => event.nodes[4 * node + at] / divisor);
    this.event = event;
    this.names = names;
    this.compared = event.runs > 0 && event.baselineRuns > 0;
    this.depth = column(Int32Array, 0);
    this.name = column(Int32Array, 1);
    this.self = [event.runs, event.baselineRuns].map(
      (runs, side) => column(Float64Array, 2 + side, isComparison ? runs || 1 : 1));
    this.parent = new Int32Array(count);
    this.end = new Int32Array(count).map((_, node) => node + 1);

    const path = [0];
    for (let node = 1; node < count; node++) {
      this.parent[node] = path[this.depth[node] - 1];
      path[this.depth[node]] = node;
    }
    for (let node = count - 1; node > 0; node--)
      this.end[this.parent[node]] = Math.max(this.end[this.parent[node]], this.end[node]);
    this.total = this.self.map(self => this.totalsOf(self));
    this.largestChange = this.total[CANDIDATE].reduce(
      (most, total, node) => Math.max(most, node && Math.abs(total - this.total[BASELINE][node])), 0);
  }

  totalsOf(self) {
    const total = self.slice();
    for (let node = total.length - 1; node > 0; node--) total[this.parent[node]] += total[node];
    return total;
  }

  label(node) {
    return node ? this.names[this.name[node]] : "all";
  }

  isFunction(node) {
    return this.depth[node] >= FUNCTION_DEPTH;
  }

  children(node) {
    const children = [];
    for (let child = node + 1; child < this.end[node]; child = this.end[child]) children.push(child);
    return children;
  }

  // The nodes from `root` down that pass `test`, without those below another such. No stack has
  // two of them, so their totals can be added even if a function is recursive.
  outermost(root, test) {
    const found = [];
    for (let node = root; node < this.end[root]; node++) {
      if (!test(node)) continue;
      found.push(node);
      node = this.end[node] - 1;
    }
    return found;
  }

  callsOf(name, root) {
    const id = this.names.indexOf(name);
    return id < 0 ? [] : this.outermost(root, node => this.name[node] === id && this.isFunction(node));
  }

  // A function's own weight in `calls`, and in its recursive calls below them.
  selfOf(calls, self) {
    let sum = 0;
    for (const call of calls)
      for (let node = call; node < this.end[call]; node++) if (this.name[node] === this.name[call]) sum += self[node];
    return sum;
  }

  // The next two take the stacks of a frame: {roots, self, total}, with weights like the tree's.

  // The weight of the stacks that have a matching frame, each stack once.
  matched({ roots, total }, side, matches) {
    const test = node => node && matches[this.name[node]];
    return roots.reduce((sum, root) => sum + sumAt(total[side], this.outermost(root, test)), 0);
  }

  // Sums by function. A recursive function counts once per stack.
  functions({ roots, self, total }, side) {
    const rows = new Map();
    for (const root of roots) {
      for (let node = root; node < this.end[root]; node++) {
        if (!this.isFunction(node) || !(total[CANDIDATE][node] || total[BASELINE][node])) continue;
        const id = this.name[node];
        if (!rows.has(id)) rows.set(id, { id, self: 0, total: 0, selfChange: 0, totalChange: 0, countedTo: 0 });
        const row = rows.get(id);
        row.self += self[side][node];
        row.selfChange += self[CANDIDATE][node] - self[BASELINE][node];
        if (node < row.countedTo) continue;
        row.total += total[side][node];
        row.totalChange += total[CANDIDATE][node] - total[BASELINE][node];
        row.countedTo = this.end[node];
      }
    }
    return [...rows.values()];
  }
}

function sumAt(weights, nodes) {
  return nodes.reduce((sum, node) => sum + weights[node], 0);
}
