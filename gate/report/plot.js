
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
    for (const cell of row.cells) {
      if (!cell.textContent || ['Scenario', 'Model'].includes(cell.dataset.label)) continue;
      facts.append(element('dt', cell.dataset.label), element('dd', ...cell.cloneNode(true).childNodes));
    }
    const title = element('b', `${dot.dataset.value}, ${dot.parentNode.getAttribute('class')}`);
    card.replaceChildren(title, facts);
  }

  // The run is marked in every plot, which shows whether it was odd throughout.
  function mark(dot, isChosen) {
    for (const same of document.querySelectorAll(`circle[data-run="${dot.dataset.run}"]`))
      same.classList.toggle('chosen', isChosen);
  }

  function show(dot, pins) {
    isPinned = pins;
    card.classList.toggle('pinned', pins);
    if (dot === shown) return;
    if (shown) mark(shown, false);
    shown = dot;
    if (!dot) return card.remove();
    mark(dot, true);
    // A live region speaks only of what changes after it is in place.
    if (card.parentNode !== dot.closest('.plot')) dot.closest('.plot').append(card);
    describe(dot);
  }

  const xOf = dot => dot.cx.baseVal.value;
  const least = (dots, cost) => dots.reduce((best, dot) => (cost(dot) < cost(best) ? dot : best));
  const dotsIn = parent => [...parent.querySelectorAll('circle')].sort((a, b) => xOf(a) - xOf(b));

  // A finger is far wider than a dot.
  function nearest(svg, event) {
    const box = svg.getBoundingClientRect();
    return least(dotsIn(svg), dot =>
      Math.hypot(box.x + xOf(dot) - event.clientX, box.y + dot.cy.baseVal.value - event.clientY));
  }

  function dotAfterKey(svg, key) {
    const dots = dotsIn(shown.parentNode);
    const place = dots.indexOf(shown);
    const across = side => least(dotsIn(svg.querySelector(side)), dot => Math.abs(xOf(dot) - xOf(shown)));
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
