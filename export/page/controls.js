// The menus, buttons and search box of a graph. They hold no state: each view sets them all.

const SEARCH_WAITS = "This pattern is from a link. To run it, press Enter in the search box.";

class Controls {
  // `change` takes the settings to replace, and whether they were typed.
  constructor(part, profile, change) {
    this.part = part;
    for (const event of profile.data.events) {
      const only = event.runs ? event.baselineRuns ? "" : "candidate" : "baseline";
      part("event").add(new Option(profile.isComparison && only ? `${event.name} (${only} only)` : event.name, event.name));
    }
    const onChoice = (name, settings) => part(name).onchange = () => change({ zoom: [], ...settings(part(name)) });
    onChoice("event", ({ value }) => ({ event: value, widths: undefined, sort: undefined }));
    onChoice("process", ({ value, selectedIndex }) => ({ process: selectedIndex ? value : undefined }));
    onChoice("direction", ({ value }) => ({ direction: value }));
    part("side").onchange = () => change({ widths: part("side").value });
    const onSearch = () => {
      profile.usersSearches.add(part("search").value);
      change({ search: part("search").value || undefined }, true);
    };
    part("search").oninput = onSearch;
    part("search").onkeydown = event => event.key === "Enter" ? onSearch() : undefined;
    this.listProcesses = cached(tree => {
      part("process").length = 1;
      for (const node of tree.children(0)) part("process").add(new Option(tree.label(node), tree.label(node)));
    });
  }

  show({ tree, processes, root, side, direction, zoom, settings, searchError, isSearchWaiting }) {
    const { part } = this, hasFunction = settings.function !== undefined;
    part("event").value = tree.event.name;
    this.listProcesses(tree);
    part("process").selectedIndex = processes.indexOf(root) + 1;
    part("process").hidden = processes.length < 2;
    part("side").value = SIDE_NAMES[side];
    part("side").hidden = part("legend").hidden = !tree.compared;
    part("direction").value = direction;
    (hasFunction ? ["Its callees", "Its callers"] : ["Top down", "Bottom up"])
      .forEach((text, i) => setText(part("direction").options[i], text));
    part("reset").disabled = !zoom.parent;
    part("all").hidden = !hasFunction;
    part("merge").hidden = !zoom.parent || !tree.isFunction(zoom.node);
    if (part("search").value !== (settings.search ?? "")) part("search").value = settings.search ?? "";
    part("search").setAttribute("aria-invalid", Boolean(searchError));
    showMessage(part("search-error"), [searchError, isSearchWaiting && SEARCH_WAITS].filter(Boolean));
  }
}
