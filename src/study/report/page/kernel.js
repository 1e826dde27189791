// One kernel of one run, over all its launches.
'use strict';

const shareColumn = (work, value) => ({kind: 'number', show: row => work.marked(percent(value(row)))});

// The table of what became of the issue slots that had warps.
function stallTable(work) {
  const share = ({name}) => work.share(name) / (1 - work.share('idle'));
  return [
    tag('p', {}, tag('b', {}, work.marked(percent(work.share('idle')))), ' had no warp. Of the rest:'),
    table(
      [
        {kind: 'whole', show: ({key, name}) => tag('span', {title: DATA.meanings[key]}, name)},
        {show: ({doing}) => tag('span', {class: 'note'}, doing)},
        shareColumn(work, share),
        {show: reason => bar([{...reason, share: share(reason)}])},
      ],
      descending(
        REASONS.filter(reason => reason.name !== 'idle' && share(reason) >= 0.005),
        share,
      ),
    ),
  ];
}

// The table of the five busiest resources.
function busyTable(work) {
  const busy = busyShares(work);
  return table(
    [
      {show: name => capital(RESOURCES[name].replace(/^the /, ''))},
      shareColumn(work, name => busy[name]),
      {show: name => bar([{share: busy[name], colour: busy[name] >= SATURATED ? '#b8382c' : undefined}])},
    ],
    descending(
      Object.keys(busy).filter(name => busy[name] > 0),
      name => busy[name],
    ).slice(0, 5),
  );
}

// The table of the bytes that passed through each level of the memory system.
function trafficTable(work) {
  const sectors = (...keys) => SECTOR_BYTES * work.of(...keys);
  const hits = cache => {
    const merged = work.of(`${cache}.read_merges`) / work.of(`${cache}.read_hits`, `${cache}.read_misses`);
    const joining = merged >= 0.005 ? `, and ${percent(merged)} join a miss under way` : '';
    return work.hitRate(cache) >= 0 ? `${percent(work.hitRate(cache))} of reads hit${joining}` : 'no reads';
  };
  const levels = [
    [
      'L1',
      work.l1Bytes,
      sectors('l1.writes'),
      `${hits('l1')}; ${digits(work.l1Bytes / SECTOR_BYTES / work.of('l1.accesses'))} sectors an access`,
    ],
    [
      'Network',
      work.of('noc.flits') * work.run.number('noc.flit'),
      NaN,
      `a packet takes ${digits(work.packetCycles)} cycles; mean hops: ${digits(work.hops)}`,
    ],
    ['L2', work.l2Bytes, sectors('l2.writes', 'l2.atomics'), hits('l2')],
    ['DRAM', work.dramBytes, sectors('dram.writes'), `${percent(work.rowHitRate)} find their row open`],
  ];
  const most = Math.max(...levels.map(([, moved]) => moved)),
    shared = work.of('shared.accesses');
  return [
    table(
      [
        {title: 'level', show: ([name]) => name},
        {title: 'moved', kind: 'number', show: ([, moved]) => work.marked(bytes(moved))},
        {
          title: '',
          show: ([, moved, written]) =>
            bar([
              {share: (moved - (written || 0)) / most},
              {share: written / most, colour: PALETTE[1], name: 'written'},
            ]),
        },
        {title: 'rate', kind: 'number', show: ([, moved]) => work.marked(`${bytes(moved / work.seconds)}/s`)},
        {title: '', show: ([, moved, , remark]) => tag('span', {class: 'note'}, moved > 0 && remark)},
      ],
      levels,
    ),
    note(
      'Orange is written; the network’s bytes are whole flits.',
      shared > 0 &&
        ` Shared memory had ${work.marked(count(shared))} warp accesses, and conflicts added ${count(work.of('shared.bank_conflicts'))} passes.`,
    ),
  ];
}

// What limits the CTAs that an SM holds, for a kernel's costliest shape of launch.
function occupancy(run, kernel) {
  const counted = kernel.work.isTimed ? kernel.shapes : {...kernel.shapes, ...kernel.untimed_shapes};
  const shapes = descending(Object.values(counted), each => each.cycles ?? each.kernels),
    [main] = shapes;
  const resident = main.ctas_per_sm,
    warps = resident * Math.ceil(main.threads / WARP_SIZE);
  const resources = [
    ['warps', 'warp slots', `${plural(main.threads, 'thread')} a CTA`],
    ['ctas', 'CTA slots', ''],
    ['registers', 'registers', `${count(main.registers)} a thread`],
    [
      'shared',
      'shared memory',
      `${count(main.shared_bytes)} B a CTA${run.number('sm.shared.reserved') ? ` + ${run.text('sm.shared.reserved')} reserved` : ''}`,
    ],
  ]
    .map(([key, name, asked]) => ({name, asked, limit: main.limits[key]}))
    .filter(({limit}) => limit !== undefined);
  const limiting = resources.filter(({limit}) => limit === resident).map(({name}) => name);
  const ctas = main.ctas / main.kernels,
    waves = ctas / resident / run.number('sm.count');
  return [
    tag(
      'p',
      {},
      tag('b', {}, percent(warps / run.number('sm.max-warps'))),
      `: an SM holds ${plural(resident, 'CTA')}, or ${warps} of ${run.text('sm.max-warps')} warps, limited by ${listed(limiting) || 'its carve-out of shared memory'}. `,
      `A launch of ${plural(ctas, 'CTA')} ${waves < 1 ? `fills ${percent(waves)} of that room` : `is ${digits(waves)} times that room`}.`,
    ),
    table(
      [
        {title: 'resource', show: ({name}) => name},
        {title: 'the kernel takes', show: ({asked}) => asked},
        {
          title: 'has room for',
          kind: 'number',
          show: ({limit}) => tag('span', {class: limit === resident && 'bad'}, plural(limit, 'CTA')),
        },
      ],
      resources,
    ),
    shapes.length > 1 &&
      note(
        `Its launches have ${shapes.length} shapes of CTA. This is the costliest, that of ${plural(main.kernels, 'launch', 'launches')}.`,
      ),
  ];
}

function kernelSection(run, kernel) {
  const {work} = kernel,
    untimed = kernel.untimed.kernels;
  return section(
    kernel.title,
    verdict(work),
    kernel.stands_in_for &&
      notice(
        `This kernel is Heddle’s own in place of ${kernel.stands_in_for}’s, so its cycles are not that library’s.`,
      ),
    work.isTimed &&
      untimed > 0 &&
      note(`These figures leave out ${plural(untimed, 'functional launch', 'functional launches')}.`),
    work.isTimed
      ? [
          panels(
            stack(
              panel('What became of the issue slots', stallTable(work)),
              panel('Occupancy', occupancy(run, kernel)),
            ),
            stack(panel('Roofline', roofline(work)), panel('How busy each resource was', busyTable(work))),
          ),
          panels(panel('Traffic through each level', trafficTable(work))),
          panels(panel('Cost of each line', listing(kernel))),
        ]
      : panels(panel('Occupancy', occupancy(run, kernel))),
  );
}
