// Shows the view that the address's fragment asks for.
'use strict';

// The run on show, or undefined for the comparison. While it stays the same, the page keeps its scroll position.
let shownRun;

// Draws the page anew, at its start and whenever the fragment changes.
function show() {
  const main = document.querySelector('main'),
    focus = document.activeElement.id;
  const run = RUNS.find(each => each.index === choice('run', ALL_RUNS.length > 1 ? -1 : 0)),
    place = run === shownRun ? scrollY : 0;
  Object.values(Chart.instances).forEach(instance => instance.destroy());
  document.querySelector('nav').replaceChildren(
    ...(ALL_RUNS.length > 1
      ? [
          tag('a', {href: '#'}, 'Comparison'),
          tag(
            'select',
            {
              id: 'run',
              'aria-label': 'Run',
              change: event => {
                location.hash = `run=${event.target.value}`;
              },
            },
            tag('option', {value: -1}, 'Choose a run…'),
            RUNS.map(each => tag('option', {value: each.index, selected: each === run}, shorten(each.title, 120))),
          ),
        ]
      : []),
  );
  document.title = `Heddle report: ${run?.title ?? plural(ALL_RUNS.length, 'run')}`;
  try {
    main.replaceChildren(tag('div', {}, run ? runView(run) : comparisonView()));
    afterLayout.splice(0).forEach(step => step());
  } catch (error) {
    afterLayout.length = 0;
    main.replaceChildren(notice(`These results could not be shown; their files may be damaged (${error.message}).`));
  }
  scrollTo(0, place);
  document.getElementById(focus)?.focus({preventScroll: true});
  shownRun = run;
}

addEventListener('hashchange', show);
show();
