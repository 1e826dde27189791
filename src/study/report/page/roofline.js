// The roofline: a ceiling for each memory level and unit, and the kernel once for each level.
'use strict';

// A tensor core's step is 16 × 8 × 8 products and as many sums.
const FLOPS_PER_OPERATION = {fp32: 2 * WARP_SIZE, fp64: 2 * WARP_SIZE, tensor: 2 * 16 * 8 * 8};

// What a kernel's roofline counts, how many it did, and the units' ceilings. FLOPs say little of a kernel that has few,
// so that one gets the roofline of instructions.
function rooflineMeasure(work) {
  const peak = peaks(work.run);
  if (!(work.of('warp_flops') > 0.1 * work.of('slots.issued')))
    return {
      unit: 'instruction',
      amount: work.of('slots.issued'),
      roofs: [['issue', peak.slots]],
      remark: 'Instructions are the machine’s, once for each warp.',
    };
  const used = Object.keys(FLOPS_PER_OPERATION).filter(unit => unit === 'fp32' || work.of(`units.${unit}`) > 0);
  return {
    unit: 'FLOP',
    amount: work.of('warp_flops') * WARP_SIZE * (used.includes('tensor') ? 1 : work.laneShare),
    roofs: used.map(unit => [
      unit === 'tensor' ? 'tensor, on halves' : unit.toUpperCase(),
      peak.operations(unit) * FLOPS_PER_OPERATION[unit],
    ]),
    remark: used.includes('tensor') ? '' : `FLOPs assume the kernel’s mean of ${percent(work.laneShare)} active lanes.`,
  };
}

function roofline(work) {
  const {unit, amount, roofs, remark} = rooflineMeasure(work),
    peak = peaks(work.run);
  const levels = [
    ['L1', 'l1Bytes', '#6fb1dd'],
    ['L2', 'l2Bytes', '#2563a8'],
    ['DRAM', 'dramBytes', '#e0742c'],
  ]
    .map(([name, key, colour]) => ({name, colour, bandwidth: peak[key], x: amount / work[key]}))
    .filter(level => level.bandwidth && level.x > 0 && Number.isFinite(level.x));
  if (!levels.length) return note('It moved no data through the caches, so it has no place on a roofline.');
  const rate = amount / work.seconds,
    top = Math.max(...roofs.map(([, height]) => height));
  const decade = (value, round) => 10 ** round(Math.log10(value));
  const xs = levels.flatMap(level => [level.x, top / level.bandwidth]);
  const left = decade(Math.min(...xs) / 3, Math.floor),
    right = decade(Math.max(...xs) * 3, Math.ceil);
  const widest = Math.max(...levels.map(level => level.bandwidth)),
    perSecond = scaled(unit === 'FLOP' ? 'FLOP/s' : 'IPS');
  const line = (label, colour, data, borderDash) => ({
    label,
    data,
    borderDash,
    borderColor: colour,
    backgroundColor: colour,
    showLine: true,
    pointRadius: 0,
    borderWidth: 1.5,
  });
  const datasets = [
    ...levels.map(({name, colour, x}, i) => ({
      label: `at the ${name}`,
      data: [{x, y: rate}],
      backgroundColor: colour,
      borderColor: 'white',
      pointRadius: 5 + 2 * i,
    })),
    ...levels.map(({name, colour, bandwidth}) =>
      line(`${name}: ${bytes(bandwidth)}/s`, colour, [
        {x: left, y: left * bandwidth},
        {x: top / bandwidth, y: top},
      ]),
    ),
    ...roofs.map(([name, y], i) =>
      line(
        `${name}: ${perSecond(y)}`,
        '#1d2530',
        [
          {x: y / widest, y},
          {x: right, y},
        ],
        [[], [6, 4], [2, 3]][i],
      ),
    ),
  ];
  const decades = write => value =>
    Math.abs(Math.log10(value) - Math.round(Math.log10(value))) < 1e-6 ? write(value) : null;
  return [
    chart(290, {
      type: 'scatter',
      data: {datasets},
      options: {
        scales: {
          x: axis(`${unit}s per byte`, decades(digits), {type: 'logarithmic', min: left, max: right}),
          y: axis(`${unit}s per second`, decades(scaled('')), {
            type: 'logarithmic',
            min: decade(Math.min(rate / 2, top / 100), Math.floor),
            max: 2 * top,
          }),
        },
        plugins: {
          legend: {labels: {boxWidth: 22, boxHeight: 0.01, filter: item => item.datasetIndex >= levels.length}},
          tooltip: {
            callbacks: {label: ({dataset, raw}) => `${dataset.label}: ${digits(raw.x)} per byte, ${perSecond(raw.y)}`},
          },
        },
      },
    }),
    note(`The kernel reaches ${work.marked(perSecond(rate))}, and has a dot for the bytes of each level. ${remark}`),
  ];
}
