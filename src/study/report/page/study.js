// What differs among the runs, what each difference does, and why. docs/guides/report.md states these rules.
'use strict';

// Any change of a setting reorders requests, and so moves the time by chance. A move under NO_CHANGE is ignored, and
// one under NOISE counts only if other figures bear it out.
const NO_CHANGE = 0.01,
  NOISE = 0.05;

// This many pairs that all move the same way bear a change out, since chance does that only once in sixteen times.
const AGREEING_PAIRS = 5;
// These settings reach no kernel's cycles, unless by chance or by letting kernels overlap.
const OUTSIDE_KERNELS = /^(name|launch-latency|host\..*)$|(energy|static-power)$/;

// What the view compares: a run's whole work, or one kernel's.
const workOf = (run, name) => (name === undefined ? run.total : run.kernels.find(kernel => kernel.name === name)?.work);

// Whether two times can be compared: both runs are complete, and they timed the same part of their launches.
function areComparable(a, b) {
  if (![a, b].every(work => work?.isTimed && work.run.isComplete)) return false;
  const timedAll = a.run.untimedLaunches === 0 && b.run.untimedLaunches === 0;
  return timedAll || a.timed('kernels') === b.timed('kernels');
}

// Groups runs by their program. A sweep names its programs. Other runs are of one program if they have the same
// kernels, unless no two have.
function programsOf(runs) {
  const kernels = run =>
    run.kernels
      .map(kernel => kernel.title)
      .sort()
      .join(', ');
  const plain = runs.filter(run => !run.settings),
    repeats = distinct(plain.map(kernels)).length < plain.length;
  return groupBy(runs, run => run.program ?? (repeats ? shorten(kernels(run), 60) : 'all runs'));
}

// The factors in which runs differ. Parameters that always change together are one factor, and so is a sweep's setting
// with all that it decides, as `gpu` does.
function factorsOf(runs) {
  const varied = distinct(runs.flatMap(run => Object.keys(run.settings ?? {})));
  const valueIn = path => run => run.setting(path);
  const plugged = runs.flatMap(run => Object.keys(run.plugins));
  const paths = distinct([...varied, ...DATA.parameters.map(([path]) => path), ...plugged]).filter(
    path => distinct(runs.map(valueIn(path))).length > 1,
  );
  const decides = (a, b) =>
    [...groupBy(runs, valueIn(a)).values()].every(own => distinct(own.map(valueIn(b))).length === 1);
  const leader = path => paths.find(other => decides(other, path) && (varied.includes(other) || decides(path, other)));
  return [...groupBy(paths, leader).values()].map(own => ({
    paths: own,
    name: own.length > 1 ? `${own[0]} (+${own.length - 1})` : own[0],
    of: valueIn(own[0]),
    values: distinct(runs.map(valueIn(own[0]))),
  }));
}

// The effects that some runs show. An effect is the pairs of runs that differ only in one factor: from the baseline's
// value to another. A run that is in no such pair is set against the baseline itself.
function effectsOf(runs, baseline, factors) {
  const effects = [],
    paired = new Set([baseline]);
  for (const factor of factors) {
    const rest = run => JSON.stringify(factors.map(other => other === factor || other.of(run)));
    const starts = groupBy(
      runs.filter(run => factor.of(run) === factor.of(baseline)),
      rest,
    );
    for (const [value, own] of groupBy(
      runs.filter(run => factor.of(run) !== factor.of(baseline) && starts.has(rest(run))),
      factor.of,
    )) {
      const pairs = own.map(run => [starts.get(rest(run))[0], run]);
      pairs.flat().forEach(run => paired.add(run));
      const folders = pairs.length === 1 && !own[0].settings ? ` (${pairs[0][0].folder} → ${own[0].folder})` : '';
      effects.push({
        setting: factor.name,
        change: `${factor.of(baseline)} → ${value}${folders}`,
        paths: factor.paths,
        pairs,
      });
    }
  }
  for (const run of runs.filter(each => !paired.has(each))) {
    const paths = factors.filter(factor => factor.of(run) !== factor.of(baseline)).flatMap(factor => factor.paths);
    effects.push({
      setting: paths.length ? plural(paths.length, 'setting') : 'the same settings',
      change: `${baseline.folder} → ${run.folder}`,
      paths,
      pairs: [[baseline, run]],
    });
  }
  return effects;
}

// The figures that a change can move. `follows` matches the settings that should move a metric, so that for those it is
// reported even when it stays. A metric that `isSymptom` is reported only for those, and none is reported while it is
// under its `least`.
const METRICS = [
  {name: 'time in kernels', of: work => work.seconds, write: seconds, isSymptom: true},
  {name: 'energy', of: work => work.of('energy.total'), write: joules, isSymptom: true},
  {name: 'L1 hit rate', of: work => work.hitRate('l1'), write: percent, follows: /^sm\.(l1|shared\.carve)/},
  {name: 'L2 hit rate', of: work => work.hitRate('l2'), write: percent, follows: /^l2\./},
  {
    name: 'packet latency',
    of: work => work.packetCycles,
    write: known(cycles => `${digits(cycles)} cycles`),
    follows: /^noc\./,
  },
  {
    name: 'hops',
    of: work => work.hops,
    write: digits,
    follows: /^noc\.(topology|radix|dimensions|concentration|routing)/,
  },
  {
    name: 'busiest channel’s load',
    of: work => busyShares(work).noc,
    write: percent,
    follows: /^noc\.(topology|flit|routing)/,
    isSymptom: true,
    least: 0.2,
  },
  {name: 'L2 traffic', of: work => work.l2Bytes, write: bytes},
  {name: 'DRAM traffic', of: work => work.dramBytes, write: bytes, follows: /^l2\.size/},
  {name: 'DRAM’s load', of: work => busyShares(work).dram, write: percent, follows: /^dram\./, isSymptom: true},
  {
    name: 'DRAM row hit rate',
    of: work => work.rowHitRate,
    write: percent,
    follows: /^dram\.(sched|mapping|row|interleave|banks)/,
    isSymptom: true,
  },
  {name: 'bank conflicts', of: work => work.of('shared.bank_conflicts'), write: count, follows: /^sm\.shared\.banks/},
  {name: 'instructions issued', of: work => work.of('slots.issued'), write: scaled('')},
  {name: 'DRAM’s peak', of: work => peaks(work.run).dramBytes, write: scaled('B/s')},
  {name: 'SM clock', of: work => work.run.number('sm.clock'), write: scaled('Hz')},
  {name: 'cycles', of: work => work.cycles, write: count, isSymptom: true},
];

const geometricMean = values => Math.exp(mean(values, Math.log));

// The metrics that the setting should move, and then, if the time has changed, those that moved most.
function movements(paths, pairs, hasTimeChanged) {
  const moves = METRICS.map(metric => {
    const [before, after] = [0, 1].map(i => mean(pairs, pair => metric.of(pair[i])));
    const size =
      metric.write === percent ? 2.5 * Math.abs(after - before) : Math.abs(after - before) / Math.max(after, before);
    const isExpected = paths.length < 4 && paths.some(path => metric.follows?.test(path));
    return {
      metric,
      size: Math.max(before, after) < metric.least ? NaN : size,
      before: metric.write(before),
      after: metric.write(after),
      isExpected,
    };
  }).filter(({metric, size, isExpected}) =>
    isExpected ? size >= 0 : hasTimeChanged && size > 0.05 && !metric.isSymptom,
  );
  return descending(moves, ({size, isExpected}) => isExpected + size / 10)
    .slice(0, 4)
    .map(({metric, before, after}) =>
      before === after ? `${metric.name} stays ${before}` : `${metric.name} ${before} → ${after}`,
    );
}

// Says which stalls account for a change of time. The time is the sum of the slots' uses, so its change is the sum of
// theirs. Schedulers that have nothing left to run only wait for the others, so they are named only if the others do
// not explain it.
function timeShifts(pairs, growth) {
  const all = REASONS.map(reason => {
    const [before, after] = [0, 1].map(i => mean(pairs, pair => pair[i].share(reason.name) * pair[i].seconds));
    return {reason, before, shift: (after - before) * Math.sign(growth)};
  });
  const working = all.filter(({reason}) => !['idle', 'drain'].includes(reason.name));
  const explains = sum(working, each => each.shift) / sum(working, each => each.before) > Math.abs(growth) / 3;
  const shifts = (explains ? working : all).filter(each => each.shift > 0),
    total = sum(shifts, each => each.shift);
  return descending(
    shifts.filter(each => each.shift > 0.2 * total),
    each => each.shift,
  ).map(
    ({reason, before, shift}) =>
      `${shift > 10 * before ? seconds(shift) : percent(shift / before)} ${growth > 0 ? 'more' : 'less'} time ${reason.doing}`,
  );
}

// Whether a small change of time has more to show for it than itself: many pairs that agree, or work that has changed
// in the same direction and by at least half as much.
function isBorneOut(pairs, speedups, speedup) {
  if (speedups.length >= AGREEING_PAIRS && speedups.every(each => each > 1 === speedup > 1 && each !== 1)) return true;
  const costs = [
    work => work.of('slots.issued'),
    work => work.of('shared.bank_conflicts'),
    work => work.l2Bytes,
    work => work.dramBytes,
    work => work.hops,
    work => 1 / work.run.number('sm.clock'),
    work => work.run.number('kernel-set-up'),
  ];
  const saving = cost => Math.log(sum(pairs, ([before]) => cost(before)) / sum(pairs, ([, after]) => cost(after)));
  return costs.some(cost => saving(cost) / Math.log(speedup) >= 0.5);
}

// How sure a change of time is: 'none', 'error' (within that of sampling), 'noise' or 'clear'.
function certaintyOf(paths, pairs, speedups) {
  const speedup = geometricMean(speedups),
    size = Math.abs(Math.log(speedup));
  const error = mean(pairs, pair => sum(pair, work => (work.sums.cycles_error ?? 0) / work.cycles));
  if (size <= error && error > NO_CHANGE) return 'error';
  if (size <= NO_CHANGE) return 'none';
  if (size > NOISE) return 'clear';
  const reachesKernels = !paths.length || paths.some(path => !OUTSIDE_KERNELS.test(path));
  return reachesKernels && isBorneOut(pairs, speedups, speedup) ? 'clear' : 'noise';
}

// The sentence on how the bottleneck moves, if there is one.
function limitChange(pairs) {
  const [before, after] = [0, 1].map(
    i => largest([...groupBy(pairs, pair => diagnose(pair[i]).cause)], ([, own]) => own.length)[0],
  );
  if (before !== after) return `The limit moves from ${before ?? NO_LIMIT} to ${after ?? NO_LIMIT}.`;
  return after && `Still limited by ${after}.`;
}

// Adds to an effect its speedup, its energy and its explanation. Returns null if none of its pairs can be compared.
function judge(effect, kernelName) {
  const pairs = effect.pairs
    .map(pair => pair.map(run => workOf(run, kernelName)))
    .filter(pair => areComparable(...pair));
  if (!pairs.length) return null;
  const speedups = pairs.map(([a, b]) => a.seconds / b.seconds),
    speedup = geometricMean(speedups);
  const certainty = certaintyOf(effect.paths, pairs, speedups),
    isClear = certainty === 'clear';
  const moved = movements(effect.paths, pairs, isClear);
  const shifts = isClear ? timeShifts(pairs, 1 / speedup - 1) : [];
  return {
    ...effect,
    speedup,
    speedups,
    certainty,
    isClear,
    isProjected: pairs.flat().some(work => work.isProjected),
    energy: geometricMean(pairs.map(([a, b]) => b.of('energy.total') / a.of('energy.total'))),
    why: [
      moved.length && `${capital(moved.join('; '))}.`,
      shifts.length && `Schedulers spend ${listed(shifts)}.`,
      certainty === 'noise' && 'Nothing that was counted accounts for the difference.',
      limitChange(pairs),
    ]
      .filter(Boolean)
      .join(' '),
  };
}
