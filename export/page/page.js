// Keeps a page's graphs, its URL and the browser's history in step. The fragment is the only state.

class Page {
  constructor() {
    this.graphs = [...document.querySelectorAll(".flame")].map(section => new FlameGraph(section, this.navigate.bind(this)));
    this.shown = new Map(); // each graph's settings, as JSON
    this.follow();
    addEventListener("popstate", () => this.isJumping || this.follow());
    // A browser may put back what the controls held when the page was left, after scripts have run.
    addEventListener("pageshow", () => setTimeout(() => this.graphs.forEach(graph => graph.controls.show(graph.view))));
    addEventListener("click", event => this.onClick(event));
    addEventListener("keydown", event => event.key === "Escape" && this.onEscape(event.target));
    addEventListener("focusout", () => this.typingIn = null);
  }

  parse(fragment) {
    return parseFragment(fragment, this.graphs[0]?.name ?? "");
  }

  format(link) {
    return formatFragment(link, this.graphs.length > 1);
  }

  graphNamed(name) {
    return this.graphs.find(graph => graph.name === name);
  }

  // Shows what the URL says. An entry of the history that was seen before has its own scroll position.
  follow() {
    const link = this.parse(location.hash);
    this.typingIn = null;
    this.show(link);
    if (!history.state) this.reveal(link);
    history.replaceState({ isSeen: true }, "");
  }

  show(link) {
    this.link = link;
    for (const graph of this.graphs) {
      const settings = link.graphs.get(graph.name) ?? {}, json = JSON.stringify(settings);
      if (this.shown.get(graph) !== json) graph.show(settings);
      this.shown.set(graph, json);
    }
    showMessage(document.querySelector(".link-problem"), this.problemsOf(link));
  }

  problemsOf({ anchor, graphs, unread }) {
    const problems = [...graphs.keys()].filter(name => !this.graphNamed(name))
      .map(name => `The link asks for a flame graph${name && ` of ${quoted(name)}`}, which this page lacks.`);
    if (anchor && anchor !== "top" && !document.getElementById(anchor))
      problems.push(`The link points to ${quoted(anchor)}, which this page lacks.`);
    if (unread.length) problems.push(`The link is malformed: ${quoted(unread.join("&"))} was ignored.`);
    return problems;
  }

  // Scrolls to what a link is about: its fault, its anchor, or the graph that it names last.
  reveal(link) {
    const graph = link.anchor ? null : this.graphNamed([...link.graphs.keys()].pop());
    const fault = document.querySelector(":is(.link-problem, .flame-problem):not([hidden])");
    const target = fault ?? graph?.section ?? document.getElementById(link.anchor ?? "");
    for (let fold = target?.closest("details"); fold; fold = fold.parentNode.closest("details")) fold.open = true;
    if (fault || !graph?.isWholePage) target?.scrollIntoView();
    graph?.picture.scroller.focus({ preventScroll: true });
  }

  // The link to what is shown, without what did not fit. A graph that is given settings comes last.
  linkWith({ anchor, name, settings }) {
    const others = this.graphs.filter(graph => graph.name !== name && this.link.graphs.has(graph.name));
    const graphs = new Map(others.map(graph => [graph.name, graph.view.settings]));
    return this.parse(this.format({ anchor, graphs: settings ? graphs.set(name, settings) : graphs }));
  }

  record(link, replaces) {
    const fragment = this.format(link);
    if (fragment !== (location.hash || "#")) history[replaces ? "replaceState" : "pushState"]({ isSeen: true }, "", fragment);
  }

  // A search is one step in the history, however many keys it took.
  navigate(graph, settings, isTyped) {
    const link = this.linkWith({ name: graph.name, settings });
    if (isTyped) this.shown.delete(graph); // Enter runs a link's pattern, and changes no setting
    this.show(link);
    this.record(link, isTyped && this.typingIn === graph);
    this.typingIn = isTyped ? graph : null;
  }

  // A link within the page leaves the views that it does not mention as they are.
  onClick(event) {
    const href = event.target.closest?.("a[href^='#']")?.getAttribute("href");
    if (!href || event.defaultPrevented || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
    const clicked = this.parse(href), [name, settings] = [...clicked.graphs][0] ?? [];
    if (!settings && !clicked.anchor) return;
    event.preventDefault();
    const link = this.linkWith({ anchor: clicked.anchor, name, settings });
    // Only the browser's own jump sets :target and moves the focus.
    this.isJumping = !settings && this.format(link) !== location.hash;
    if (this.isJumping) location.hash = href;
    this.record(link, this.isJumping);
    this.isJumping = false;
    this.show(link);
    this.reveal(link);
  }

  // In the search box, Esc clears the text.
  onEscape(target) {
    const graph = this.graphs.find(({ section, isWholePage }) => isWholePage || section.contains(target));
    if (graph?.view.zoom.parent && !(target.type === "search" && target.value)) graph.change({ zoom: [] });
  }
}

new Page();
