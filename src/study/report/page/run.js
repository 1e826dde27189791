// The view of one run.
'use strict';

// What results of earlier releases may lack, in words, by the names in a run's `lacks`.
const LACKS = {
  energy: 'energy, or counts of operations for a roofline of FLOPs',
  instructions: 'cost for each line',
  text: 'text of the PTX or the source',
  loads: 'loads on the network’s channels',
};

// The warnings about what a run's figures leave out or rest on.
function runNotices(run) {
  const {total} = run,
    lacks = distinct([...(total.of('energy.total') >= 0 ? [] : ['energy']), ...run.lacks]).filter(
      name => name in LACKS,
    );
  return [
    !run.isComplete &&
      notice(
        tag('b', {}, `This run’s status is “${run.status}”`),
        run.stats.status_detail ? `: ${String(run.stats.status_detail).replace(/\.$/, '')}. ` : '. ',
        'Its figures may not be those of the whole program, so no other run is compared with it.',
      ),
    total.isTimed &&
      run.untimedLaunches > 0 &&
      notice(
        `${count(run.untimedLaunches)} of its ${count(total.of('kernels'))} launches were not timed. They count among the launches and the instructions, but in no rate or share.`,
      ),
    !total.isTimed &&
      notice(
        run.kernels.length
          ? 'No launch of this run was timed, so it has only counts of instructions.'
          : 'No kernel of this run came to its end.',
      ),
    total.isProjected &&
      notice(
        `This run was sampled: ${count(total.of('projected_kernels'))} of its ${count(total.of('kernels'))} launches are projected in whole or in part, and so is each figure marked ≈. `,
        `A full run’s cycles may lie ${percent(total.of('cycles_error') / total.cycles)} either way.`,
      ),
    total.isTimed &&
      lacks.length > 0 &&
      notice(
        `These results have no ${lacks.map(name => LACKS[name]).join('; no ')}. Earlier releases did not write them; run the program again to get them.`,
      ),
    run.lacks.includes('room') &&
      notice('The page had no room for all of this run’s timeline and lines. A report on fewer runs has them.'),
    run.lacks.includes('ranges') && notice('The page lists only the first of this run’s NVTX ranges.'),
    run.stats.ran_unprompted === true &&
      notice('Some work ran while the program was silent, so its times may differ between runs.'),
  ];
}

function runSummary(run) {
  const {total} = run,
    energy = total.of('energy.total');
  const figures = [
    ['in kernels', seconds(total.seconds)],
    ['cycles', count(total.cycles)],
    [`with copies${run.untimedLaunches > 0 ? ', gaps and untimed launches' : ' and gaps'}`, seconds(total.of('seconds'))],
    ['energy', joules(energy)],
    ['mean power', watts(energy / total.seconds)],
  ]
    .filter(([, text]) => total.isTimed && text !== '–')
    .map(([label, text]) => [label, total.marked(text)]);
  return section(
    run.title,
    tiles([
      ['GPU', run.text('name')],
      ['status', run.stats.status === undefined ? 'not recorded' : run.status],
      ...figures,
      ['launches', count(total.of('kernels'))],
      ['warp instructions', scaled('')(total.of('warp_instructions'))],
    ]),
    runNotices(run),
  );
}

// A column of figures of each row's `work`, marked where they are projected.
const workColumn = (title, value, write) =>
  numberColumn(
    title,
    row => value(row.work),
    (figure, row) => row.work.marked(write(figure)),
  );

// A bar of what the issue slots did, whose whole length is `scale`.
const slotBar = (work, scale) => bar(REASONS.map(reason => ({...reason, share: scale * work.share(reason.name)})));

function kernelTable(kernels, chosen) {
  const both = (kernel, key) => (kernel.sums[key] ?? 0) + (kernel.untimed[key] ?? 0),
    most = kernels[0].work.cycles;
  const timed = [
    workColumn('cycles', work => work.cycles, count),
    {title: 'by what the slots did', show: ({work}) => slotBar(work, work.cycles / most)},
    workColumn('energy', work => work.of('energy.total'), joules),
    {title: 'limited by', show: ({work}) => limitName(work)},
  ];
  return table(
    [
      {
        title: 'kernel',
        kind: 'name',
        value: kernel => kernel.title,
        show: kernel => tag('a', {href: `#run=${kernel.work.run.index}&kernel=${kernel.number}`}, kernel.title),
      },
      numberColumn('launches', kernel => both(kernel, 'kernels'), count),
      numberColumn('warp instructions', kernel => both(kernel, 'warp_instructions'), count),
      ...(most ? timed : []),
    ],
    kernels,
    {click: kernel => choose('kernel', kernel.number), chosen, most: 10},
  );
}

function energySection(run, kernels) {
  const {total} = run,
    share = part => total.of(part.key) / total.of('energy.total');
  const costliest = descending(
    kernels.filter(kernel => kernel.work.isTimed),
    kernel => kernel.work.of('energy.total'),
  ).slice(0, 12);
  return section(
    'Energy',
    panels(
      panel(
        'By component',
        table(
          [
            {show: part => tag('span', {title: DATA.meanings[part.key]}, part.name)},
            {kind: 'number', show: part => total.marked(joules(total.of(part.key)))},
            {kind: 'number', show: part => percent(share(part))},
            {show: part => bar([{...part, share: share(part)}])},
          ],
          ENERGY_PARTS,
        ),
      ),
      panel(
        'By kernel',
        stackedChart(
          costliest,
          ({work, title}) => work.marked(title),
          ENERGY_PARTS,
          ({work}, part) => work.of(part.key),
          joules,
        ),
      ),
    ),
    note(
      'An estimate from published energies for each event. It has not been compared with a card, and no energy follows a part’s size or clock.',
    ),
  );
}

const rangeSection = run =>
  section(
    'NVTX ranges',
    table(
      [
        {title: 'range', kind: 'name', show: range => String(range.name)},
        numberColumn('launches', range => range.kernels, count),
        workColumn('cycles', work => work.cycles, count),
        workColumn('energy', work => work.of('energy.total'), joules),
        {title: 'limited by', show: ({work}) => limitName(work)},
      ],
      Object.values(run.stats.ranges).map(range => ({...range, work: new Work(run, range)})),
    ),
  );

// The folded tables of every statistic and every parameter.
function referenceSection(run, kernel) {
  const folded = (title, columns, rows) =>
    tag('details', {}, tag('summary', {}, title), table(columns, rows, {most: Infinity}));
  const figure = work => key => work.marked((key.startsWith('energy.') ? joules : count)(work.of(key)));
  return tag(
    'section',
    {},
    folded(
      'Every statistic',
      [
        {title: 'name', show: key => key},
        {title: 'the run', kind: 'number', show: figure(run.total)},
        ...(kernel
          ? [
              {
                title: shorten(kernel.title, 30),
                kind: 'number',
                show: figure(kernel.work.isTimed ? kernel.work : new Work(run, kernel.untimed)),
              },
            ]
          : []),
        {title: 'meaning', show: key => DATA.meanings[key]},
      ],
      Object.keys(run.total.sums).filter(key => key in DATA.meanings || key.startsWith('plugin.')),
    ),
    folded(
      'The hardware',
      [
        {title: 'parameter', kind: 'whole', show: ([path]) => path},
        {title: 'value', show: ([path]) => run.text(path)},
        {title: 'meaning', show: ([, meaning]) => meaning.replaceAll('`', '')},
      ],
      DATA.parameters,
    ),
  );
}

function runView(run) {
  const kernels = descending(
    descending(run.kernels, kernel => kernel.untimed.warp_instructions),
    kernel => kernel.work.cycles,
  );
  const kernel = run.kernels[choice('kernel', -1)] ?? kernels[0];
  const overlap = sum(kernels, each => each.work.cycles ?? 0) > 1.01 * run.total.cycles;
  return [
    runSummary(run),
    kernel &&
      section(
        'Kernels',
        kernelTable(kernels, kernel),
        overlap &&
          note(
            'Kernels overlap, and a parent lasts until its children end, so their cycles and static energy add up to more than the run’s.',
          ),
      ),
    kernel && kernelSection(run, kernel),
    run.timeline.length > 0 && timelineSection(run),
    Object.keys(run.stats.ranges).length > 0 && rangeSection(run),
    run.total.isTimed && run.network && networkSection(run),
    run.total.of('energy.total') > 0 && energySection(run, kernels),
    referenceSection(run, kernel),
  ];
}
