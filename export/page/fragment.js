// The URL's fragment: #anchor&graph=scroll&function=draw&zoom=a&zoom=b&graph=other&search=x
//
// Each part is optional. Settings belong to the graph named before them, or else to the first.
// td_flame_link in page.c writes the same format.

const SETTINGS = ["event", "widths", "process", "function", "direction", "zoom", "search", "sort"];

function decodePart(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return undefined;
  }
}

// Gives {anchor, graphs: a Map from name to settings, unread: the parts that make no sense}.
function parseFragment(fragment, firstGraph) {
  const text = fragment.replace(/^#/, ""), link = { graphs: new Map(), unread: [] };
  const id = [text, decodePart(text)].find(each => each && document.getElementById(each));
  if (id) return { ...link, anchor: id };

  let graph = firstGraph;
  for (const [index, part] of text.split("&").entries()) {
    if (!part) continue;
    const [, key, encoded] = /^([^=]*)(?:=(.*))?$/s.exec(part);
    const value = decodePart(encoded?.replaceAll("+", " ") ?? key);
    if (value !== undefined && encoded === undefined && index === 0) {
      link.anchor = value;
    } else if (value === undefined || encoded === undefined || !(key === "graph" || SETTINGS.includes(key))) {
      link.unread.push(part);
    } else {
      if (key === "graph") graph = value;
      const settings = link.graphs.get(graph) ?? {};
      link.graphs.set(graph, settings);
      if (key === "zoom") (settings.zoom ??= []).push(value);
      else if (key !== "graph") settings[key] = value;
    }
  }
  return link;
}

// A report's graph can have the empty name too: that of runs without a scenario.
function formatFragment({ anchor, graphs }, hasSeveral) {
  const parts = anchor ? [encodeURIComponent(anchor).replace(/%3A|%2F/g, decodeURIComponent)] : [];
  for (const [graph, settings] of graphs) {
    const pairs = SETTINGS.flatMap(key => [settings[key] ?? []].flat().map(value => [key, value]));
    if (pairs.length) parts.push(new URLSearchParams(graph || hasSeveral ? [["graph", graph], ...pairs] : pairs));
  }
  return `#${parts.join("&")}`;
}
