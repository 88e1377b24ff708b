"use strict";
// Names come from the traced program, so they only ever go into text nodes.

const byId = (id) => document.getElementById(id);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// The data are flat lists, to save room.
function chunks(list, size) {
  return Array.from({ length: list.length / size }, (_, i) => list.slice(i * size, (i + 1) * size));
}

// The last item whose key is at most `limit`, or -1.
function lastAtMost(items, limit, keyOf) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (keyOf(items[middle]) <= limit) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

function scaled(value, units) {
  let unit = 0;
  for (; unit + 1 < units.length && Math.abs(value) >= 999.5; unit++) value /= 1000;
  return `${Number(value.toPrecision(3))} ${units[unit]}`.trim();
}

const formats = {
  text: (text) => text,
  path: (path) => path.slice(path.lastIndexOf("/") + 1),
  index: String,
  count: (count) => count.toLocaleString("en"),
  time: (ns) => scaled(ns, ["ns", "µs", "ms", "s"]),
  bytes: (bytes) => scaled(bytes, ["B", "kB", "MB", "GB", "TB", "PB"]),
  share: (share) => `${(100 * share).toFixed(1)}%`,
  real: (value) => scaled(value, ["", "k", "M", "G", "T", "P"]),
};

function inUnit(value, unit) {
  if (unit.startsWith("bytes")) return formats.bytes(value) + unit.slice("bytes".length);
  return formats.real(value) + (unit === "%" ? "%" : ` ${unit}`);
}

function rankRange(first, count) {
  return count === 1 ? `rank ${first}` : `ranks ${first}-${first + count - 1}`;
}

function showTip(event, lines) {
  const tip = byId("tip");
  tip.hidden = !lines.length;
  tip.textContent = lines.join("\n");
  const fitsRight = event.clientX + 16 + tip.offsetWidth < innerWidth;
  tip.style.left = `${Math.max(0, event.clientX + (fitsRight ? 14 : -14 - tip.offsetWidth))}px`;
  tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 4)}px`;
}

function hideTip() {
  byId("tip").hidden = true;
}

// Clears it, and makes it sharp on dense screens.
function penFor(canvas, height) {
  canvas.style.height = `${height}px`;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  pen.textBaseline = "middle";
  return pen;
}

function label(pen, text, x, y, align = "right", colour = "#5f6b7a") {
  pen.fillStyle = colour;
  pen.textAlign = align;
  pen.fillText(text, x, y);
}
