// The parts of which views are made. Strings enter the page only as text nodes and attribute values, never as markup.
'use strict';

// Gives an element its attributes and children. An attribute that is a function becomes a listener. Children may be
// nested in arrays, and false ones are left out.
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') element.addEventListener(name, value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

// Makes an HTML element.
const tag = (name, attributes = {}, ...children) => fill(document.createElement(name), attributes, children);

// Makes an SVG element.
const shape = (name, attributes = {}, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', name), attributes, children);

const section = (title, ...children) => tag('section', {}, tag('h2', {}, title), children);
const panel = (title, ...children) => tag('div', {}, tag('h3', {}, title), children);
const panels = (...children) => tag('div', {class: 'panels'}, children);
const stack = (...children) => tag('div', {class: 'stack'}, children);
const note = (...children) => tag('p', {class: 'note'}, children);
const notice = (...children) => tag('p', {class: 'notice'}, children);

// A row of large figures, from [label, value] pairs.
const tiles = pairs =>
  tag(
    'div',
    {class: 'tiles'},
    pairs.map(([label, value]) => tag('div', {}, tag('b', {}, value), tag('span', {}, label))),
  );
const legend = parts =>
  tag(
    'div',
    {class: 'legend'},
    parts.map(({name, colour, key}) =>
      tag('span', {title: DATA.meanings[key]}, tag('i', {style: `background: ${colour}`}), name),
    ),
  );

// A horizontal bar in coloured parts, each of which has a `share` of the whole width.
const bar = parts =>
  tag(
    'span',
    {class: 'bar'},
    parts
      .filter(part => part.share > 0.001)
      .map(({share, colour, name}) =>
        tag('i', {style: `width: ${100 * Math.min(share, 1)}%; background: ${colour ?? PALETTE[0]}`, title: name}),
      ),
  );

// The reader's choices, which are kept in the address's fragment, so that a view can be linked to and Back works.
const choices = () => new URLSearchParams(location.hash.slice(1));
const choice = (name, fallback = 0) => Number(choices().get(name) ?? fallback);

// Changes one choice, which draws the page anew.
function choose(name, value) {
  const next = choices();
  next.set(name, value);
  location.hash = next;
}

// A drop-down list for one choice. `options` are [value, text] pairs.
const chooser = (label, name, options, chosen) =>
  tag(
    'label',
    {},
    `${label} `,
    tag(
      'select',
      {id: name, change: event => choose(name, event.target.value)},
      options.map(([value, text]) => tag('option', {value, selected: value === chosen}, shorten(text, 120))),
    ),
  );

// Makes a table. A column has a `title` and a `show`, and sorts if it has a `value`. Long tables come a part at a time.
function table(columns, rows, {click, chosen, most = 25} = {}) {
  const holder = tag('div', {class: 'scroll'});
  let sorter = null;
  const sort = column => {
    const order = (a, b) =>
      Number.isFinite(b) - Number.isFinite(a) || (typeof a === 'string' ? a.localeCompare(b) : b - a);
    rows = sorter === column ? [...rows].reverse() : [...rows].sort((a, b) => order(column.value(a), column.value(b)));
    sorter = column;
    draw();
  };
  const heading = column =>
    tag(
      'th',
      {
        class: `${column.kind ?? ''} ${column.value ? 'sorts' : ''}`,
        title: column.meaning,
        click: column.value && (() => sort(column)),
      },
      column.title,
      sorter === column && ' ↕',
    );
  const cell = (column, row) => {
    const content = column.show(row);
    return tag('td', {class: column.kind, title: column.kind === 'name' && (content.textContent ?? content)}, content);
  };
  const draw = () =>
    holder.replaceChildren(
      tag(
        'div',
        {},
        tag(
          'table',
          {},
          columns.some(column => column.title) && tag('tr', {}, columns.map(heading)),
          rows.slice(0, most).map(row =>
            tag(
              'tr',
              {class: `${click ? 'leads' : ''} ${row === chosen ? 'chosen' : ''}`, click: click && (() => click(row))},
              columns.map(column => cell(column, row)),
            ),
          ),
        ),
        rows.length > most &&
          tag(
            'p',
            {},
            tag(
              'button',
              {
                click: () => {
                  most *= 10;
                  draw();
                },
              },
              `Show more of the ${count(rows.length)}`,
            ),
          ),
      ),
    );
  draw();
  return holder;
}

const numberColumn = (title, value, write) => ({title, kind: 'number', value, show: row => write(value(row), row)});

// What to do once a view is in the page, since canvases can be sized only then.
const afterLayout = [];

// A Chart.js chart of this height.
function chart(height, config) {
  const canvas = tag('canvas');
  afterLayout.push(() => new Chart(canvas, config));
  return tag('div', {class: 'chart', style: `height: ${height}px`}, canvas);
}

const axis = (text, write, more) => ({title: {display: true, text}, ticks: write ? {callback: write} : {}, ...more});

// A bar for each row, in parts. Parts too small to see are left out.
function stackedChart(rows, label, parts, value, write) {
  const longest = Math.max(...rows.map(row => sum(parts, part => value(row, part) || 0)));
  const datasets = parts
    .filter(part => rows.some(row => value(row, part) > 0.003 * longest))
    .map(part => ({
      label: part.name,
      backgroundColor: part.colour,
      data: rows.map(row => value(row, part)),
      maxBarThickness: 20,
    }));
  return chart(84 + 24 * rows.length, {
    type: 'bar',
    data: {labels: rows.map(row => shorten(label(row), 40)), datasets},
    options: {
      indexAxis: 'y',
      scales: {
        x: {stacked: true, ticks: {callback: write, maxRotation: 0, maxTicksLimit: 7}},
        y: {stacked: true, grid: {display: false}, ticks: {autoSkip: false}},
      },
      plugins: {tooltip: {callbacks: {label: item => `${item.dataset.label}: ${write(item.raw)}`}}},
    },
  });
}

Object.assign(Chart.defaults, {animation: false, maintainAspectRatio: false, color: '#4a5563'});
Object.assign(Chart.defaults.plugins.legend, {position: 'bottom'});
Object.assign(Chart.defaults.plugins.legend.labels, {boxWidth: 10, boxHeight: 10});
Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
