// The view of several runs.
'use strict';

const MOST_EFFECTS = 12,
  MOST_BARS = 24,
  MOST_SERIES = 10,
  MOST_CHARTS = 8;

// An effect's speedup in words, or why it counts as none.
function speedupText({speedup, certainty, isProjected}) {
  if (certainty === 'none') return tag('span', {}, 'no change');
  if (certainty === 'error') return tag('span', {}, 'within the error');
  if (certainty === 'noise') return tag('span', {}, `within the noise (${times(speedup)})`);
  return tag(
    'span',
    {class: speedup > 1 ? 'good' : 'bad'},
    isProjected && '≈ ',
    speedup > 1 ? `${times(speedup)} faster` : `${times(1 / speedup)} slower`,
  );
}

// The column that names the program, if there are several programs.
const programColumns = ({programs}) =>
  programs.length > 1 ? [{title: 'program', kind: 'name', value: row => row.program, show: row => row.program}] : [];

// The table of what each change of a setting does, and why.
function effectTable(study) {
  const all = study.programs.flatMap(({name, runs, baseline}) =>
    effectsOf(runs, baseline, study.factors)
      .map(effect => judge({...effect, program: name}, study.kernelName))
      .filter(Boolean),
  );
  const strongest = [...groupBy(all, row => JSON.stringify([row.program, row.setting])).values()].map(own =>
    largest(own, row => Math.abs(Math.log(row.speedup))),
  );
  const isLong = all.length > Math.max(MOST_EFFECTS, strongest.length),
    rows = isLong && !choice('every') ? strongest : all;
  const spread = ({speedups, speedup, isClear}) => {
    const ratios = speedups.map(each => (isClear && speedup < 1 ? 1 / each : each)).sort((a, b) => a - b);
    return (
      ratios.length > 1 &&
      tag('div', {class: 'note'}, `${times(ratios[0])} to ${times(ratios.at(-1))} in ${ratios.length} pairs`)
    );
  };
  if (!rows.length)
    return note('No two runs can be compared: they must be complete, of one program, and have timed as many launches.');
  return [
    isLong &&
      tag(
        'div',
        {class: 'controls'},
        chooser(
          'Show',
          'every',
          [
            [0, 'the value of each setting that matters most'],
            [1, 'every value'],
          ],
          choice('every'),
        ),
      ),
    table(
      [
        ...programColumns(study),
        {
          title: 'change',
          kind: 'name',
          value: row => row.setting,
          show: row => tag('span', {}, tag('b', {}, row.setting), ' ', tag('div', {}, row.change)),
        },
        {title: 'speed', kind: 'whole', value: row => row.speedup, show: row => [speedupText(row), spread(row)]},
        numberColumn(
          'energy',
          row => row.energy,
          (ratio, row) => `${row.isProjected ? '≈ ' : ''}${times(ratio)}`,
        ),
        {title: 'why', show: row => row.why},
      ],
      rows,
    ),
    note('Each row is a mean over the pairs of runs that differ only in that setting. Click a heading to sort.'),
  ];
}

// An axis with one value for each run, which can stand in for a factor.
const EACH_RUN = {name: 'run', of: run => run.folder};
const settingsLabel = (factors, run) => factors.map(factor => factor.of(run)).join(', ');
const runLabel = (study, run) => (run.settings && settingsLabel(study.factors, run)) || run.folder;

// A chart of a metric against one factor. It has a line for each combination of the other factors or, where those are
// too many, of only the first few.
function responseChart(study, runs, metric, across) {
  const others = across === EACH_RUN ? [] : study.factors.filter(factor => factor !== across);
  const values = across.values ?? runs.map(across.of);
  const shown = others.filter(
    (_, i) => distinct(runs.map(run => settingsLabel(others.slice(0, i + 1), run))).length <= MOST_SERIES,
  );
  // A mean that lacks some of its runs would show a dip that is not there.
  const fullest = largest(
    [...groupBy(runs, run => settingsLabel([across, ...shown], run)).values()],
    own => own.length,
  ).length;
  const averaged = others.filter(factor => !shown.includes(factor));
  const point = own => (averaged.length && own.length < fullest ? NaN : mean(own, run => metric.of(study.workOf(run))));
  const line = groups => values.map(value => point(groups.get(value) ?? []));
  const datasets = [...groupBy(runs, run => settingsLabel(shown, run))].map(([label, own], i) => ({
    label,
    borderColor: colourAt(i),
    backgroundColor: colourAt(i),
    pointRadius: 3,
    borderWidth: 2,
    maxBarThickness: 56,
    spanGaps: true,
    data: line(groupBy(own, across.of)),
  }));
  return [
    chart(runs.length > 8 ? 340 : 220, {
      type: values.length > 3 && values.every(value => /^\d/.test(value)) && across !== EACH_RUN ? 'line' : 'bar',
      data: {labels: values.map(value => shorten(value, 30)), datasets},
      options: {
        scales: {
          x: axis(across.name, null, {grid: {display: false}}),
          y: axis(metric.name, metric.write, {beginAtZero: true}),
        },
        plugins: {
          legend: {display: shown.length > 0},
          tooltip: {callbacks: {label: item => `${item.dataset.label} ${metric.write(item.raw)}`}},
        },
      },
    }),
    averaged.length > 0 &&
      note(
        `Each point is a mean over ${listed(averaged.map(factor => factor.name))}, and is left out if one of its runs is missing.`,
      ),
  ];
}

// A chart of what the issue slots did in each run. Of many runs, it shows the slowest and the fastest.
function slotChart(study, runs) {
  const sorted = descending(runs, run => study.workOf(run).seconds),
    isCut = runs.length > MOST_BARS;
  const shown = isCut ? [...sorted.slice(0, MOST_BARS / 4), ...sorted.slice(-MOST_BARS / 4)] : runs;
  const time = (run, {name}) => study.workOf(run).seconds * study.workOf(run).share(name);
  return [
    stackedChart(shown, run => study.workOf(run).marked(runLabel(study, run)), REASONS, time, seconds),
    isCut && note(`The ${MOST_BARS / 4} slowest and the ${MOST_BARS / 4} fastest of ${runs.length} runs.`),
  ];
}

function chartSection(study) {
  const numbered = items => items.map((item, i) => [i, item.name]);
  const axes = RUNS.every(run => run.settings) && study.factors.length ? study.factors : [EACH_RUN, ...study.factors];
  const metric = METRICS[choice('metric')] ?? METRICS[0],
    across = axes[choice('across')] ?? axes[0];
  const programs = study.programs
    .map(({name, runs}) => ({name, runs: runs.filter(run => run.isComplete && study.workOf(run)?.isTimed)}))
    .filter(({runs}) => runs.length);
  const shown = programs.length > MOST_CHARTS ? [programs[choice('program')] ?? programs[0]] : programs;
  return (
    programs.length > 0 &&
    section(
      'Where the time went',
      tag(
        'div',
        {class: 'controls'},
        programs.length > MOST_CHARTS && chooser('Program', 'program', numbered(programs), choice('program')),
        chooser('Plot', 'metric', numbered(METRICS), choice('metric')),
        chooser('against', 'across', numbered(axes), choice('across')),
      ),
      shown.map(({name, runs}) =>
        panels(
          panel([tag('code', {}, name), `: ${metric.name}`], responseChart(study, runs, metric, across)),
          panel([tag('code', {}, name), ': a scheduler’s time'], slotChart(study, runs)),
        ),
      ),
    )
  );
}

// The table with a row for each run.
function runTable(study) {
  const rows = study.programs
    .flatMap(({name, runs, baseline}) =>
      runs.map(run => ({run, program: name, work: study.workOf(run), first: study.workOf(baseline)})),
    )
    .filter(row => row.work);
  const setting = factor => {
    const places = new Map(factor.values.map((value, place) => [value, place]));
    return {
      title: factor.name,
      kind: 'whole',
      value: ({run}) => places.get(factor.of(run)),
      show: ({run}) => factor.of(run),
    };
  };
  return table(
    [
      {
        title: 'run',
        kind: 'name',
        value: ({run}) => -run.index,
        show: ({run}) =>
          tag('a', {href: `#run=${run.index}`}, run.settings ? run.folder.split('/').at(-1) : run.folder),
      },
      ...programColumns(study),
      ...study.factors.slice(0, 6).map(setting),
      ...(RUNS.every(run => run.isComplete) ? [] : [{title: 'status', show: ({run}) => run.status}]),
      workColumn('time', work => work.seconds, seconds),
      numberColumn(
        'speed',
        ({work, first}) => (areComparable(first, work) ? first.seconds / work.seconds : NaN),
        (ratio, {work}) => work.marked(times(ratio)),
      ),
      ...METRICS.slice(1, 5).map(({name, of, write}) => workColumn(name, of, write)),
      {title: 'limited by', kind: 'name', show: ({work}) => limitName(work)},
    ],
    rows,
    {
      click: ({run}) => {
        location.hash = `run=${run.index}`;
      },
    },
  );
}

// The table of the parameters that differ. If there are only a few runs, and not of a sweep, each gets a column.
function settingsTable({factors, baseline}) {
  const meanings = new Map(DATA.parameters),
    paths = factors.flatMap(factor => factor.paths);
  const columns =
    RUNS.length <= MOST_CHARTS && !RUNS.some(run => run.settings)
      ? RUNS.map(run => ({
          title: run.folder,
          show: path => tag(run.setting(path) === baseline.setting(path) ? 'span' : 'b', {}, run.setting(path)),
        }))
      : [{title: 'values', show: path => distinct(RUNS.map(run => run.setting(path))).join('  |  ')}];
  return !paths.length
    ? note('Every hardware parameter is the same in all of them.')
    : table(
        [
          {title: 'parameter', kind: 'whole', show: path => path},
          ...columns,
          {title: 'meaning', show: path => tag('span', {class: 'note'}, meanings.get(path)?.replaceAll('`', ''))},
        ],
        paths,
        {most: Infinity},
      );
}

// The list of a sweep's points that left no results.
function failureSection() {
  const failed = ALL_RUNS.filter(run => run.failure !== undefined);
  return (
    failed.length > 0 &&
    section(
      `${plural(failed.length, 'point')} left no results`,
      table(
        [
          {title: 'folder', show: run => run.folder},
          {title: 'point', show: run => run.title},
          {title: 'status', show: run => [run.failure, run.failure_detail].filter(Boolean).join(': ')},
        ],
        failed,
      ),
    )
  );
}

// The whole view. Each program's baseline is its run that is most like the one which the reader chose.
function comparisonView() {
  const factors = factorsOf(RUNS),
    chosen = RUNS.find(run => run.index === choice('baseline')) ?? RUNS.find(run => run.isComplete) ?? RUNS[0];
  const kernels = [
    ...new Map(
      RUNS.flatMap(run => run.kernels)
        .filter(kernel => kernel.work.isTimed)
        .map(kernel => [kernel.name, kernel.title]),
    ),
  ];
  const kernelName = kernels[choice('of', -1)]?.[0],
    likeness = run =>
      run.isComplete * (1 + sum(factors, factor => factor.of(run) === factor.of(chosen)) + (run === chosen));
  const programs = [...programsOf(RUNS)].map(([name, runs]) => ({name, runs, baseline: largest(runs, likeness)}));
  const study = {factors, programs, baseline: chosen, kernelName, workOf: run => workOf(run, kernelName)},
    failures = ALL_RUNS.length - RUNS.length;
  return [
    RUNS.length > 0 && [
      section(
        'What each change does, and why',
        tag(
          'div',
          {class: 'controls'},
          chooser(
            'Baseline',
            'baseline',
            RUNS.map(run => [run.index, run.title]),
            chosen.index,
          ),
          chooser(
            'Compare',
            'of',
            [[-1, 'all kernels'], ...kernels.map(([, title], i) => [i, title])],
            choice('of', -1),
          ),
        ),
        failures > 0 &&
          notice(
            `${count(failures)} of the ${count(ALL_RUNS.length)} points left no results. They are listed at the end.`,
          ),
        RUNS.some(run => !run.isComplete) &&
          notice(
            'These runs are not complete, and are compared with no other: ',
            `${listed(RUNS.filter(run => !run.isComplete).map(run => `${run.folder} (${run.status})`))}.`,
          ),
        RUNS.some(run => run.total.isProjected) &&
          notice(
            'Some runs were sampled. A figure marked ≈ rests on projected launches, and so do the charts of those runs.',
          ),
        effectTable(study),
      ),
      chartSection(study),
      section(
        plural(RUNS.length, 'run'),
        runTable(study),
        note('Speed is against the baseline of the same program. Click a run to see its kernels.'),
      ),
      section('Settings that differ', settingsTable(study)),
    ],
    failureSection(),
  ];
}
