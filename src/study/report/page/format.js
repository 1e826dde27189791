// Numbers as people read them. One that is unknown is NaN or undefined, and shows as a dash.
'use strict';

// Makes a formatter that shows a dash for an unknown value.
const known = write => value => (Number.isFinite(value) ? write(value) : '–');
const digits = known(value => Number(value.toPrecision(3)).toLocaleString('en-US', {maximumFractionDigits: 9}));
const count = known(value => Math.round(value).toLocaleString('en-US'));
const percent = known(share => `${(100 * share).toFixed(share > 0 && share < 0.0995 ? 1 : 0)}%`);
const times = known(ratio => `${ratio.toFixed(2)}×`);

// Makes a formatter that writes a value with an SI prefix and a unit.
const scaled = unit =>
  known(value => {
    const power = value ? Math.max(-4, Math.min(5, Math.floor(Math.log10(Math.abs(value) * 1.0005) / 3))) : 0;
    return `${digits(value / 1000 ** power)} ${['p', 'n', 'µ', 'm', '', 'k', 'M', 'G', 'T', 'P'][power + 4]}${unit}`.trim();
  });
const bytes = scaled('B'),
  seconds = scaled('s'),
  joules = scaled('J'),
  watts = scaled('W');

const plural = (number, noun, many = `${noun}s`) => `${count(number)} ${number === 1 ? noun : many}`;

// Joins items as in "a, b and c".
const listed = items => (items.length > 1 ? `${items.slice(0, -1).join(', ')} and ${items.at(-1)}` : items.join(''));
const shorten = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
const capital = text => text.charAt(0).toUpperCase() + text.slice(1);
