// One flame graph. It shows the settings that the page gives it, and asks the page for others.

class FlameGraph {
  // `navigate` takes this graph, its new settings, and whether they were typed.
  constructor(section, navigate) {
    this.section = section;
    this.isWholePage = section.parentNode === document.body;
    this.navigate = navigate;
    this.part = name => section.querySelector(`.flame-${name}`);
    this.profile = new Profile(JSON.parse(section.querySelector("script").textContent));
    this.name = this.profile.data.name;
    this.picture = new FlameCanvas(this.part("scroll"));
    this.controls = new Controls(this.part, this.profile, (changes, isTyped) => this.change(changes, isTyped));
    if (this.name) this.part("scroll").ariaLabel += ` of ${this.name}`;
    this.listen();
  }

  listen() {
    const { part, picture } = this, { canvas, scroller } = picture, redraw = () => picture.show(this.view);
    part("reset").onclick = () => this.go({ zoom: [] });
    part("all").onclick = () => this.go({ function: undefined, direction: undefined, zoom: [] });
    for (const direction of ["callers", "callees"]) part(direction).onclick = () => this.select(this.view.zoom.label, direction);
    canvas.onclick = pointer => this.zoomTo(picture.boxAt(pointer)?.frame ?? this.view.zoom);
    canvas.onpointermove = pointer => pointer.pointerType !== "touch" &&
      showTip(part("tip"), this.view, picture.boxAt(pointer), pointer.clientX, pointer.clientY);
    canvas.onpointerleave = () => showTip(part("tip"));
    scroller.onscroll = () => picture.draw();
    scroller.onfocus = () => scroller.matches(":focus-visible") && this.mark(this.view.zoom);
    scroller.onblur = () => this.mark(null);
    scroller.onkeydown = event => this.onKey(event);
    new ResizeObserver(() => requestAnimationFrame(redraw)).observe(scroller);
    PHONE.addEventListener("change", () => this.show(this.wanted));
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
  }

  onKey(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return; // Alt+Left is Back
    const frame = this.picture.marked ?? this.view.zoom, direction = { c: "callers", e: "callees" }[event.key];
    if (event.key in MOVES) this.mark(MOVES[event.key](frame, this.view) ?? frame);
    else if (event.key === "Enter" || event.key === " ") this.zoomTo(frame);
    else if (direction && this.view.tree.isFunction(frame.node)) this.select(frame.label, direction);
    else if (event.key === "/") this.part("search").focus();
    else return;
    event.preventDefault();
  }

  mark(frame) {
    const { picture, view } = this;
    picture.mark(frame);
    setText(this.part("spoken"), frame ? announce(view, frame) : "");
    if (!frame || frame === view.zoom) return showTip(this.part("tip"));
    const corner = picture.scroller.getBoundingClientRect(), { x, y } = picture.placeOf(frame);
    showTip(this.part("tip"), view, { frame }, corner.x + x, corner.y + y + picture.rowHeight / 2);
  }

  // What no longer fits is dropped without a word: it was not the link's fault.
  change(changes, isTyped = false) {
    const wanted = Object.entries({ ...this.view.settings, ...changes }).filter(([, value]) => value !== undefined);
    this.navigate(this, this.profile.view(Object.fromEntries(wanted)).settings, isTyped);
  }

  // For a button that the change may take away, and the focus with it.
  go(changes) {
    this.change(changes);
    this.picture.scroller.focus({ preventScroll: true });
    this.part("summary").scrollIntoView({ block: "nearest" });
  }

  zoomTo(frame) {
    this.go({ zoom: frame.path });
  }

  select(name, direction) {
    this.go({ function: name, direction, zoom: [] });
  }

  show(settings) {
    this.wanted = settings;
    const { part, picture } = this, view = this.view = this.profile.view(settings);
    const { tree, side, zoom, matches, problems } = view, hadMark = Boolean(picture.marked);
    this.controls.show(view);
    showMessage(part("problem"), problems.length === 0 ? [] :
      [`The link asks for ${problems.join(" and ")}, which this graph lacks. This is the nearest view.`]);
    part("notes").replaceChildren();
    for (const note of notesOn(view)) addElement(part("notes"), "p", note).role = "note";
    setText(part("summary"), `${zoom.label}: ${describeWeight(view, zoom.total)}`);
    setText(part("detail"), zoom.node ? describeFrame(view, zoom).join(" · ") : "");
    setText(part("matched"), matches ? `${percent(tree.matched(view.stacks, side, matches), zoom.total[side])} matched` : "");
    setText(part("reading"), howToRead(view));
    picture.marked = null;
    picture.show(view);
    this.mark(hadMark ? zoom : null);
    showNextFrames(part("next"), view, frame => this.zoomTo(frame));
    showTopFunctions(part("top"), view, { sortBy: sort => this.change({ sort }), select: name => this.select(name, "callers") });
  }
}
