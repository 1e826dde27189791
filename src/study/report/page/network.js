// The network in the shape that its hardware file gives it, with each channel coloured by its load.
'use strict';

// The colours of loads, from none to the most.
const HEAT = [
  [223, 227, 232],
  [111, 177, 221],
  [245, 205, 80],
  [224, 116, 44],
  [150, 25, 35],
];

// The distance between neighbouring routers in the drawing.
const PITCH = 64;

// The colour of a share of the heaviest load.
function heat(share) {
  const place = (share || 0) * (HEAT.length - 1),
    low = Math.min(Math.floor(place), HEAT.length - 2);
  return `rgb(${HEAT[low].map((part, i) => Math.round(part + (HEAT[low + 1][i] - part) * (place - low)))})`;
}

// Where a router of a mesh or a torus is drawn. Further dimensions lie beside and below the first two, each a little
// askew so that its channels can be told apart.
function gridPlace({radix, dimensions}, router) {
  const place = [0, 0];
  for (let d = 0, pitch = PITCH; d < dimensions; d++) {
    const step = Math.floor(router / radix ** d) % radix;
    place[d % 2] += step * pitch;
    place[1 - (d % 2)] += d < 2 ? 0 : (step * PITCH) / 4;
    pitch *= d % 2 ? radix + 0.5 : 1;
  }
  return place;
}

const polar = ([x, y], radius, angle) => [x + radius * Math.cos(angle), y + radius * Math.sin(angle)];

// Returns two functions: one gives a router's position, and the other that of the i-th of a router's n endpoints.
function networkLayout(network, topology) {
  const {routers, dimensions} = network;
  const around = (centre, i, n) => polar(centre, n > 8 ? 24 : 19, Math.PI / 4 + (2 * Math.PI * i) / n);
  if (['butterfly', 'fat-tree'].includes(topology) && routers > 1) {
    const each = routers / dimensions,
      pitch = Math.max(PITCH, 9 * network.radix + 12),
      drop = Math.max(2 * PITCH, (each * pitch) / 3 / dimensions);
    return {
      router: router => [(router % each) * pitch, Math.floor(router / each) * drop],
      endpoint: ([x, y], i, n) => [x + 9 * (i - (n - 1) / 2), y + (y ? 50 : -50)],
    };
  }
  if (/mesh|torus/.test(topology)) return {router: router => gridPlace(network, router), endpoint: around};
  const radius = (routers * 28) / (2 * Math.PI) + PITCH;
  return {
    router: router => polar([0, 0], radius, (2 * Math.PI * router) / routers - Math.PI / 2),
    endpoint: ([x, y], i, n) =>
      polar([0, 0], radius + 30, Math.atan2(y, x) + ((2 * Math.PI) / routers) * ((i + 0.5) / n - 0.5)),
  };
}

// The layout of a network with one router, which is drawn as a bar with the SMs above it and the slices below.
function crossbarLayout(network) {
  const counts = [false, true].map(isSlice => network.endpoints.filter(each => 'slice' in each === isSlice).length);
  const width = Math.max(900, 10 * Math.max(...counts));
  return {
    width,
    place: each => [(width * ((each.slice ?? each.sm) + 0.5)) / counts[+('slice' in each)], 'slice' in each ? 60 : -60],
  };
}

// A channel's SVG path. The two directions between a pair of routers each keep to their right, and a channel that
// passes other routers of a grid bends round them.
function channelPath([x1, y1], [x2, y2], isGrid) {
  const length = Math.hypot(x2 - x1, y2 - y1) || 1,
    nx = (y1 - y2) / length,
    ny = (x2 - x1) / length;
  const bend = isGrid && length > 1.1 * PITCH ? (x2 + y2 > x1 + y1 ? 44 : -56) : 3;
  return `M${x1 + 3 * nx},${y1 + 3 * ny} Q${(x1 + x2) / 2 + bend * nx},${(y1 + y2) / 2 + bend * ny} ${x2 + 3 * nx},${y2 + 3 * ny}`;
}

// The channels, endpoints and routers to draw, with their loads. `side` is 0 for the requests, which SMs send, and 1
// for the replies.
function networkParts(run, side) {
  const {network} = run,
    topology = run.text('noc.topology'),
    layout = networkLayout(network, topology);
  const crossbar = network.routers === 1 && crossbarLayout(network),
    isGrid = /mesh|torus/.test(topology);
  const channels = network.channels.map(({from, to}, i) => ({
    name: `router ${from} → router ${to}`,
    flits: run.channel_flits[i][side],
    path: channelPath(layout.router(from), layout.router(to), isGrid),
    isLong: isGrid && Math.hypot(...layout.router(from).map((at, k) => at - layout.router(to)[k])) > 1.1 * PITCH,
  }));
  const endpoints = network.endpoints.map((each, i) => {
    const isSlice = 'slice' in each,
      sends = isSlice === (side === 1),
      router = sends ? each.router : (each.exit_router ?? each.router);
    const name = isSlice ? `slice ${each.slice}` : `SM ${each.sm}`;
    return {
      each,
      isSlice,
      router,
      label: name,
      flits: run.endpoint_flits[i][sends ? 0 : 1],
      name: sends ? `${name} → router ${router}` : `router ${router} → ${name}`,
    };
  });
  for (const [router, own] of groupBy(endpoints, endpoint => endpoint.router)) {
    own.forEach((endpoint, i) => {
      endpoint.at = crossbar ? crossbar.place(endpoint.each) : layout.endpoint(layout.router(router), i, own.length);
      endpoint.path = `M${endpoint.at} L${crossbar ? [endpoint.at[0], 0] : layout.router(router)}`;
    });
  }
  const routers = crossbar
    ? [[crossbar.width / 2, 0]]
    : Array.from({length: network.routers}, (_, router) => layout.router(router));
  return {channels: [...channels, ...endpoints], endpoints, routers, routerWidth: crossbar ? crossbar.width : 13};
}

// The drawing of the requests' network, or of the replies'.
function networkPanel(run, side) {
  const {channels, endpoints, routers, routerWidth} = networkParts(run, side),
    most = run.busiestFlits;
  const cycles = run.total.seconds * run.timedShare * run.number('noc.clock'),
    busiest = largest(channels, channel => channel.flits);
  const load = channel =>
    most
      ? `${plural(channel.flits, 'flit')}, busy ${percent(channel.flits / cycles)} of the time`
      : 'no load was counted';
  const points = [...routers, ...endpoints.map(endpoint => endpoint.at)];
  const [left, top, right, bottom] = [
    [0, -1],
    [1, -1],
    [0, 1],
    [1, 1],
  ].map(([k, sign]) => largest(points, point => sign * point[k])[k] + sign * 30);
  const box = ([x, y], width, height, style, name) =>
    shape('rect', {x: x - width / 2, y: y - height / 2, width, height, ...style}, shape('title', {}, name));
  return panel(
    side ? 'Replies, from slices to SMs' : 'Requests, from SMs to slices',
    shape(
      'svg',
      {
        class: 'network',
        viewBox: `${left} ${top} ${right - left} ${bottom - top}`,
        style: `max-height: ${Math.min(680, 1.25 * (bottom - top))}px`,
      },
      descending(channels, channel => -channel.flits).map(channel =>
        shape(
          'path',
          {d: channel.path, fill: 'none', stroke: heat(channel.flits / most), 'stroke-width': channel.isLong ? 1.5 : 5},
          shape('title', {}, `${channel.name}: ${load(channel)}`),
        ),
      ),
      routers.map((at, router) =>
        box(at, routerWidth, 13, {fill: 'white', stroke: '#5f6b7a', rx: 2}, `router ${router}`),
      ),
      endpoints.map(({at, isSlice, label}) =>
        box(at, 8, 8, isSlice ? {fill: '#1d2530'} : {fill: '#3a9d6a', rx: 4}, label),
      ),
    ),
    most > 0 &&
      note(
        `The busiest is ${busiest.name}: ${load(busiest)}. The mean channel is busy ${percent(mean(channels, channel => channel.flits) / cycles)}.`,
      ),
  );
}

function networkSection(run) {
  const {network} = run,
    peak = run.busiestFlits / (run.total.seconds * run.timedShare * run.number('noc.clock'));
  const sides = (run.busiestFlits ? [0, 1] : [0]).map(side => networkPanel(run, side));
  return section(
    `Network: ${run.text('noc.topology')}, ${plural(network.routers, 'router')}`,
    tag(
      'div',
      {class: 'legend'},
      [
        ...legend([
          {name: 'SM', colour: '#3a9d6a'},
          {name: 'L2 slice', colour: '#1d2530'},
        ]).children,
      ],
      run.busiestFlits > 0 && [
        'busy: 0%',
        tag('span', {
          class: 'ramp',
          style: `background: linear-gradient(to right, ${HEAT.map(colour => `rgb(${colour})`)})`,
        }),
        percent(peak),
      ],
    ),
    network.routers === 1 || /butterfly|fat-tree/.test(run.text('noc.topology')) ? stack(sides) : panels(sides),
    run.stats.sampled && note('Only what was timed is counted here.'),
  );
}
