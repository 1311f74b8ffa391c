
// Tells where a plotted run is from. A dot has only its run's id; the rest is in the table of runs.
(() => {
  const card = document.createElement('div');
  card.className = 'run-card';
  card.setAttribute('role', 'status');
  let shown = null; // a dot
  let isPinned = false; // by a click, a tap or a key; the pointer then no longer changes it

  const element = (tag, ...children) => {
    const made = document.createElement(tag);
    made.append(...children);
    return made;
  };

  function describe(dot) {
    const row = document.getElementById(`run:${dot.dataset.run}`);
    const facts = element('dl');
    for (const cell of row?.cells ?? []) { // format 1 did not store which run it is
      if (!cell.textContent || ['Scenario', 'Model'].includes(cell.dataset.label)) continue;
      facts.append(element('dt', cell.dataset.label), element('dd', ...cell.cloneNode(true).childNodes));
    }
    const title = element('b', `${dot.dataset.value}, ${dot.parentNode.getAttribute('class')}`);
    card.replaceChildren(title, facts);
    if (!isPinned && facts.querySelector('a')) card.append(element('small', 'Click the dot, then its trace.'));
  }

  let marked = [];

  // A pinned run is marked in every plot, which shows whether it was odd throughout.
  function mark(dot, pins) {
    for (const each of marked) each.classList.remove('chosen');
    marked = !dot ? [] : pins && dot.dataset.run !== '0' ? document.querySelectorAll(`circle[data-run="${dot.dataset.run}"]`) : [dot];
    for (const each of marked) each.classList.add('chosen');
  }

  function show(dot, pins) {
    if (dot === shown && pins === isPinned) return;
    [shown, isPinned] = [dot, pins];
    mark(dot, pins);
    if (!dot) return card.remove();
    card.classList.toggle('pinned', pins);
    if (card.parentNode !== dot.closest('.plot')) dot.closest('.plot').append(card);
    describe(dot);
  }

  const xOf = dot => parseFloat(dot.getAttribute('cx')) / 100; // a share of the width
  const least = (dots, cost) => dots.reduce((best, dot) => (cost(dot) < cost(best) ? dot : best));
  const dotsIn = parent => [...parent.querySelectorAll('circle')]; // each side's lowest first

  // A finger is far wider than a dot.
  function nearest(svg, event) {
    const box = svg.getBoundingClientRect();
    const [x, y] = [event.clientX - box.x, event.clientY - box.y];
    return least(dotsIn(svg), dot => Math.hypot(xOf(dot) * box.width - x, dot.getAttribute('cy') - y));
  }

  function dotAfterKey(svg, key) {
    const dots = dotsIn(shown.parentNode);
    const place = dots.indexOf(shown);
    // A plot against a budget may have no baseline.
    const across = side => least(dotsIn(svg.querySelector(side) ?? svg), dot => Math.abs(xOf(dot) - xOf(shown)));
    switch (key) {
      case 'ArrowLeft': return dots[place - 1] ?? shown;
      case 'ArrowRight': return dots[place + 1] ?? shown;
      case 'Home': return dots[0];
      case 'End': return dots.at(-1);
      case 'ArrowUp': return shown.closest('.baseline') ? shown : across('.baseline');
      case 'ArrowDown': return shown.closest('.candidate') ? shown : across('.candidate');
      default: return null;
    }
  }

  const showLastCandidate = svg => show(dotsIn(svg.querySelector('.candidate')).at(-1), true);

  function onKey(svg, event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (!svg.contains(shown)) {
      if (!/^(Arrow|Home|End)/.test(event.key)) return;
      showLastCandidate(svg);
    }
    if (event.key === 'Enter') return card.querySelector('a')?.click();
    const dot = dotAfterKey(svg, event.key);
    if (!dot) return;
    event.preventDefault();
    show(dot, true);
  }

  for (const svg of document.querySelectorAll('.plot svg')) {
    svg.addEventListener('pointermove', event => isPinned || show(nearest(svg, event), false));
    svg.addEventListener('pointerleave', () => isPinned || show(null, false));
    svg.addEventListener('click', event => show(nearest(svg, event), true));
    svg.addEventListener('keydown', event => onKey(svg, event));
  }
  document.addEventListener('focusin', ({ target }) => {
    if (target.matches('.plot svg:focus-visible')) showLastCandidate(target);
    else if (!target.closest('.plot')) show(null, false);
  });
  document.addEventListener('pointerdown', event => event.target.closest('.plot') || show(null, false));
  document.addEventListener('keydown', event => event.key === 'Escape' && show(null, false));
})();
