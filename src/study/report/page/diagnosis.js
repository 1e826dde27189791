// How busy each resource was, and from that the bottleneck. docs/guides/report.md states these rules.
'use strict';

// The share of its peak at which a resource is saturated. The memory system's resources come nearer to their peaks than
// an SM's, since queues keep them fed.
const SATURATED = 0.7,
  MEMORY_SATURATED = 0.8;
// Under this load a resource holds nothing up.
const RELAXED = 0.55;
// The share of its peak that the next busiest resource could be expected to reach.
const ATTAINABLE = 0.85;
// A limit is named only if lifting it alone could give at least this speedup.
const LEAST_GAIN = 1.12;
// The slowdowns, against a request that is alone, at which requests count as queued and as jammed.
const QUEUED = 2,
  JAMMED = 5;
const MOSTLY = 0.5;
const NO_LIMIT = 'nothing in particular';
const UNITS = {
  int: 'the integer units',
  fp32: 'the FP32 units',
  fp64: 'the FP64 units',
  sfu: 'the special-function units',
  tensor: 'the tensor cores',
};

// What the whole GPU can do in a second.
function peaks(run) {
  const value = path => run.number(path);
  const slots = value('sm.count') * value('sm.sub-cores') * value('sm.clock');
  return {
    slots,
    operations: unit =>
      slots / Math.ceil(WARP_SIZE / value(`sm.${unit}.lanes`)) / (unit === 'fp64' ? value('sm.fp64.sharers') : 1),
    l1Bytes: 4 * SECTOR_BYTES * value('sm.count') * value('sm.clock'),
    l2Bytes: value('l2.slices') * value('l2.width') * value('l2.clock'),
    dramBytes:
      run.text('dram.location') === 'external'
        ? NaN
        : value('dram.channels') * value('dram.width') * value('dram.clock'),
  };
}

// The share of the time that the set-up of launches takes. A child kernel has none.
function setUpShare(work) {
  const setUps = work.timed('kernels') - work.timed('children');
  const cycles = setUps * work.run.number('kernel-set-up') * 1e-12 * work.run.number('sm.clock');
  return Math.min(cycles / work.timed('cycles'), 1);
}

// The network cycles that a flit takes through one router and along an ordinary channel.
function hopCycles(run) {
  const stages = ['routing', 'vc-alloc', 'sw-alloc', 'st-prepare', 'st-final'];
  return sum(stages, stage => run.number(`noc.router.${stage}-delay`)) + run.number('noc.link.latency');
}

// The flits that a channel can carry in a cycle. It is under 1 if the buffers at its end fill before a credit returns.
function channelCapacity(run, extraCycles) {
  if (run.text('noc.router.kind') === 'ideal') return 1;
  const wayBack = run.number('noc.link.latency') + run.number('noc.router.credit-delay');
  const loop = hopCycles(run) + wayBack + 2 * extraCycles;
  return Math.min((run.number('noc.router.vcs') * run.number('noc.router.vc-depth')) / loop, 1);
}

// Channels are counted for the whole run. This gives, for each flit of the run, the cycles for which the busiest
// channel was taken, and the extra latency of the channels that the flit crossed.
function channelFigures(run) {
  const extraOf = i => run.network?.extra_cycles?.[i] ?? 0;
  const channels = [
    ...(run.channel_flits ?? []).map((pair, i) => ({pair, extra: extraOf(i)})),
    ...(run.endpoint_flits ?? []).map(pair => ({pair, extra: 0})),
  ].map(each => ({...each, capacity: channelCapacity(run, each.extra)}));
  const taken = ({pair, capacity}) => Math.max(...pair) / capacity;
  const flits = sum(run.endpoint_flits ?? [], ([sent]) => sent),
    busiest = largest(channels, taken);
  return {
    busiestCycles: busiest ? taken(busiest) / flits : NaN,
    lacksBuffers: busiest?.capacity < 1,
    extraCycles: sum(channels, ({pair, extra}) => sum(pair) * extra) / flits || 0,
  };
}

// A run's channelFigures, worked out once.
const channelsOf = run => (run.channelFigures ??= channelFigures(run));

// The cycles for which the L2's slices were busy. The first release did not count them, so for its results they are
// estimated, without those of atomics that collide.
function l2BusyCycles(work) {
  const width = work.run.number('l2.width'),
    writeWidth = work.run.number('l2.write-width') || width;
  const written = SECTOR_BYTES * work.of('l2.writes', 'l2.atomics');
  return work.sums['l2.busy_cycles'] ?? (work.l2Bytes - written) / width + written / writeWidth;
}

// The DRAM cycles between two openings of rows in one channel, at best.
function activateCycles(run) {
  const timing = name => run.number(`dram.timing.${name}`);
  return Math.max(timing('rrd'), timing('faw') / 4, (timing('ras') + timing('rp')) / run.number('dram.banks'));
}

// How busy each resource was, as a share of its peak, over the cycles that follow the set-up of the launches.
function busyShares(work) {
  const {run} = work,
    peak = peaks(run);
  const running = Math.max(1 - setUpShare(work), 0.01),
    rate = amount => amount / (work.seconds * running);
  const lines = Math.max(work.of('l1.accesses'), work.l1Bytes / (4 * SECTOR_BYTES), work.sums['l1.requests'] ?? 0);
  return {
    issue: work.share('issued') / running,
    ...Object.fromEntries(
      Object.keys(UNITS).map(unit => [unit, rate(work.of(`units.${unit}`)) / peak.operations(unit)]),
    ),
    l1: rate(4 * SECTOR_BYTES * (lines + work.of('shared.accesses', 'shared.bank_conflicts'))) / peak.l1Bytes,
    // A kernel is taken to spread its flits as the run does.
    noc: Math.min(rate(work.of('noc.flits') * channelsOf(run).busiestCycles) / run.number('noc.clock'), 1),
    l2: rate(l2BusyCycles(work)) / (run.number('l2.slices') * run.number('l2.clock')),
    dram: Math.max(
      rate(work.dramBytes) / peak.dramBytes,
      rate(work.of('dram.row_misses') * activateCycles(run)) / (run.number('dram.channels') * run.number('dram.clock')),
    ),
  };
}

// How many times as long as it would alone, a request takes on its way to the L2, on its way back, and at DRAM. Those
// that the results do not count are NaN.
function slowdowns(work) {
  const {run} = work;
  const flits = work.of('noc.flits') / work.of('noc.packets');
  const alone = work.hops * hopCycles(run) + channelsOf(run).extraCycles + flits;
  const eachWay = (alone * work.of('noc.packets')) / 2,
    replies = work.of('noc.reply_latency_cycles');
  const rowMiss = run.number('dram.timing.rp') + run.number('dram.timing.rcd') + run.number('dram.timing.cl');
  return {
    network: work.packetCycles / alone,
    requests: (work.of('noc.latency_cycles') - replies) / eachWay,
    replies: replies / eachWay,
    dram: work.of('dram.wait_cycles') / work.of('dram.read_requests') / rowMiss,
  };
}

const RESOURCES = {
  issue: 'instruction issue',
  ...UNITS,
  l1: 'L1 and shared-memory bandwidth',
  noc: 'the network’s busiest channel',
  l2: 'L2 bandwidth',
  dram: 'DRAM bandwidth',
};

// The clause of a diagnosis that gives hit rates and the network's latency.
function memoryEvidence(work) {
  const rates = ['l1', 'l2'].filter(cache => work.hitRate(cache) >= 0);
  const facts = rates.map(cache => `${percent(work.hitRate(cache))} of reads hit the ${cache.toUpperCase()}`);
  if (work.packetCycles) facts.push(`a packet takes ${digits(work.packetCycles)} network cycles`);
  return facts.length ? `; ${listed(facts)}` : '';
}

// The clause of a diagnosis that explains the commonest stall, if the counters can.
function stallEvidence(work, stall) {
  const conflicts = work.of('shared.bank_conflicts') / work.of('shared.accesses');
  const sectors = work.l1Bytes / SECTOR_BYTES / work.of('l1.accesses');
  if (['shared', 'lsu'].includes(stall.name) && conflicts > 0.2)
    return `; bank conflicts add ${digits(conflicts)} passes to each access of shared memory`;
  if (stall.name === 'lsu' && sectors > 6)
    return `; a warp’s access touches ${digits(sectors)} sectors, where 4 hold 32 words`;
  return ['memory', 'lsu', 'drain'].includes(stall.name) ? memoryEvidence(work) : '';
}

// These uses of the slots only show that some resource is behind. The others are waits that a shorter latency ends.
const SYMPTOMS = ['issued', 'unit', 'lsu', 'drain'];

// The figures on which the rules decide.
function factsOf(work) {
  const busy = busyShares(work);
  const stall = largest(
    REASONS.filter(({name}) => name !== 'idle'),
    ({key}) => work.of(key),
  );
  const stallShare = work.share(stall.name) / (1 - work.share('idle'));
  return {
    work,
    busy,
    resources: descending(
      Object.keys(busy).filter(name => busy[name] >= 0),
      name => busy[name],
    ),
    slow: slowdowns(work),
    running: 1 - setUpShare(work),
    stall,
    stallShare,
    stalled: `schedulers that have warps spend ${percent(stallShare)} of their time ${stall.doing}`,
  };
}

// The load from which the network counts as saturated. An SM takes every reply, so only the network can hold those up.
// Requests may wait for what lies beyond it.
function leastNetworkLoad(slow) {
  if (slow.replies >= QUEUED) return RELAXED;
  return slow.network >= JAMMED ? SATURATED : MEMORY_SATURATED;
}

// Whether a resource is at its limit. A busy network or DRAM must also keep requests waiting, where the results count
// that.
function isSaturated({work, busy, slow}, name) {
  if (name === 'noc') return slow.network >= QUEUED && busy.noc >= leastNetworkLoad(slow);
  if (name === 'l2') return busy.l2 >= MEMORY_SATURATED;
  if (name !== 'dram') return busy[name] >= SATURATED;
  const mostlyReads = work.of('dram.reads') > work.of('dram.writes');
  if (mostlyReads && slow.dram < QUEUED) return false;
  return busy.dram >= (slow.dram >= JAMMED ? RELAXED : MEMORY_SATURATED);
}

const loadText = ({busy}, name) => `${RESOURCES[name]} at ${percent(busy[name])}`;

// The rule for launches that are mostly set-up. Like every rule below, it returns a diagnosis, or nothing if it does
// not apply.
function launchOverheadRule({running}) {
  if (running <= MOSTLY)
    return {cause: 'launch overhead', evidence: `the set-up of its launches takes ${percent(1 - running)} of the time`};
}

function resourceDetail({work, slow}, name) {
  if (name === 'noc' && channelsOf(work.run).lacksBuffers)
    return '; that peak is low because its buffers fill before a credit can return';
  if (name === 'dram' && work.rowHitRate < MOSTLY)
    return `; only ${percent(work.rowHitRate)} of its requests find their row open`;
  if (name === 'dram' && slow.dram >= QUEUED) return `; a read takes ${digits(slow.dram)} times as long there as alone`;
  return '';
}

// The rule for a saturated resource. Once a resource is raised, the next busiest sets the pace. More sub-cores bring
// their own arithmetic units.
function resourceRule(facts) {
  const {work, busy, resources, running, stall, stalled} = facts;
  const first = resources.find(name => isSaturated(facts, name));
  if (!first) return;
  const second = resources.find(name => name !== first && !(first === 'issue' && name in UNITS));
  const gain = 1 / (1 - running + (running * (busy[second] ?? 0)) / ATTAINABLE);
  if (gain < LEAST_GAIN)
    return {
      evidence: `with ${loadText(facts, first)} and ${loadText(facts, second)} of their peaks, raising either alone would gain little`,
    };
  return {
    cause: RESOURCES[first],
    evidence: `${percent(busy[first])} of its peak is in use, and ${stalled}${resourceDetail(facts, first)}${stallEvidence(work, stall)}`,
  };
}

// The rule for a hot spot: requests jam before the L2, though neither the network nor DRAM is behind, and the L2 does
// at least one slice's work.
function hotSliceRule({work, busy, slow}) {
  const slices = busy.l2 * work.run.number('l2.slices');
  const waitsForDram = slow.dram >= QUEUED && work.of('dram.read_requests') > 0.05 * work.of('noc.packets');
  const isElsewhereCalm = slow.replies < QUEUED && busy.noc < RELAXED && !waitsForDram;
  if (slow.requests >= 4 * JAMMED && isElsewhereCalm && busy.l2 < RELAXED && slices >= SATURATED)
    return {
      cause: 'a hot spot in the L2',
      evidence: `requests take ${digits(slow.requests)} times as long as they would alone to enter its slices, though those are busy only ${percent(busy.l2)} of the time on average`,
    };
}

// Whether the commonest stall is the limit: it takes most of the time, and is not a queue before some busy resource.
function isLatencyBound({busy, resources, slow, running, stall, stallShare}) {
  const isQueued = ['memory', 'fence'].includes(stall.name) && (slow.network >= JAMMED || slow.dram >= QUEUED);
  const isMost = stallShare >= MOSTLY && stallShare * running >= 1 / 3;
  return !SYMPTOMS.includes(stall.name) && isMost && !isQueued && !(busy[resources[0]] >= RELAXED);
}

// The rule for launches with too few CTAs to fill the GPU.
function fewCtasRule(facts) {
  const {work, running, stall, stalled} = facts;
  const ctas = work.timed('ctas') / work.timed('kernels'),
    sms = work.run.number('sm.count');
  const idle = 1 - (1 - work.share('idle')) / running;
  if (idle >= MOSTLY && ctas <= MOSTLY * sms && !(facts.busy[facts.resources[0]] >= RELAXED))
    return {
      cause: isLatencyBound(facts) ? `too few CTAs, then ${stall.cause}` : 'too few CTAs',
      evidence: `a launch has ${digits(ctas)} for ${plural(sms, 'SM')}, so ${percent(work.share('idle'))} of all slots are idle; ${stalled}${stallEvidence(work, stall)}`,
    };
}

// The last rule, which always applies: it names the commonest stall, as a cause only if that is the limit.
function stallRule(facts) {
  const {work, busy, resources, stall, stalled} = facts;
  if (!(work.slots > 0)) return {evidence: 'these results do not say what became of the slots'};
  const idle = work.share('idle') >= MOSTLY ? `${percent(work.share('idle'))} of all slots are idle, ` : '';
  return {
    cause: isLatencyBound(facts) ? stall.cause : undefined,
    evidence: `${idle}${stalled}, and the busiest resource, ${RESOURCES[resources[0]]}, is at ${percent(busy[resources[0]])} of its peak${stallEvidence(work, stall)}`,
  };
}

// Gives the `evidence` that completes a sentence, and a `cause` of a few words if the figures support one.
function diagnose(work) {
  if (!work.isTimed) return {evidence: 'a functional launch has only counts of instructions'};
  const facts = factsOf(work);
  return (
    launchOverheadRule(facts) ?? resourceRule(facts) ?? hotSliceRule(facts) ?? fewCtasRule(facts) ?? stallRule(facts)
  );
}

const limitName = work => diagnose(work).cause ?? (work.isTimed ? NO_LIMIT : 'not timed');

// The paragraph that says what limits some work.
function verdict(work) {
  const {cause, evidence} = diagnose(work);
  const otherwise = work.isTimed ? 'No single limit stands out' : 'Not timed';
  return tag(
    'p',
    {class: 'verdict'},
    tag('b', {}, cause ? `Limited by ${cause}` : otherwise),
    `: ${evidence}.`,
    work.isProjected && ' These figures are partly projected.',
  );
}
