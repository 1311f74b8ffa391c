// What a reader must know to trust a view, and how to read it.

// The frames that stand for what is not there, as export/stacks.c, export/lighten.c and store/stacks.c name them.
const CUTS = {
  "[missing callers]": "is in stacks that were cut before their outermost caller; they start at [missing callers]",
  "[cut short]": "is in light callees that the roll-up left out when the detail expired; it counts as [cut short], " +
    "so a function may be narrower than it was, or absent",
  "[light calls]": "is in calls too light to be stored with the verdict; it counts as [light calls], " +
    "so a function may be narrower than it was, or absent",
};

function sideNotes({ tree, root, losses, isComparison }, side) {
  const notes = losses[side] ? [losses[side]] : [], total = tree.total[side];
  for (const [name, text] of Object.entries(CUTS)) {
    const cut = sumAt(total, tree.callsOf(name, root));
    if (cut) notes.push(`${percent(cut, total[root])} of the weight ${text}`);
  }
  return notes.map(note => isComparison ? `In the ${SIDE_NAMES[side]}, ${note}.` : `${note[0].toUpperCase()}${note.slice(1)}.`);
}

function notesOn(view) {
  const { tree, side, zoom, isComparison } = view;
  const notes = (tree.compared ? [CANDIDATE, BASELINE] : [side]).flatMap(each => sideNotes(view, each));
  if (isComparison && !tree.compared)
    notes.unshift(`Only the ${SIDE_NAMES[side]} has samples of ${tree.event.name}. This is its graph, and nothing is compared.`);
  if (!zoom.total[side])
    notes.unshift(`There are no samples here${isComparison ? ` in the ${SIDE_NAMES[side]}` : ""}.`);
  else if (tree.compared && !zoom.total[CANDIDATE])
    notes.unshift("Only the baseline has samples here.");
  return notes;
}

function howToRead({ settings, direction }) {
  if (settings.function === undefined)
    return direction === "callees" ? "Callers are above their callees."
      : "The second row has each function's self weight; its callers are below it.";
  return `The first row has all stacks with this function, each once; its ${direction} are below it.`;
}
