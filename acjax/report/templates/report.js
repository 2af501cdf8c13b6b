"use strict";
// Text from the user's files reaches the page only through textContent.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const PALETTE = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#882255", "#999933", "#888888"];
const [LEFT, TOP, WIDTH] = [62, 10, 470];

function add(parent, tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

function ticks(from, to, count) {
  const [low, high] = [Math.min(from, to), Math.max(from, to)];
  const decade = 10 ** Math.floor(Math.log10((high - low) / count));
  const step = [1, 2, 5, 10].map((n) => n * decade).find((size) => (high - low) / size <= count);
  const values = [];
  for (let n = Math.ceil(low / step); n * step <= high; n++) values.push(+(n * step).toPrecision(10));
  return values;
}

// Empties `svg` and draws axes in it. Returns the clipped plot area and the two scales into it.
function axes(svg, [x0, x1, y0, y1], width, height, xLabel, yLabel, xTicks, yTicks) {
  svg.replaceChildren();
  svg.setAttribute("viewBox", `0 0 ${LEFT + WIDTH + 88} ${TOP + height + 46}`);
  const x = (value) => ((value - x0) / (x1 - x0)) * width;
  const y = (value) => ((y1 - value) / (y1 - y0)) * height;
  const around = add(svg, "g", { transform: `translate(${LEFT} ${TOP})` });
  for (const [at, label] of xTicks ?? ticks(x0, x1, Math.max(width / 60, 2)).map((at) => [at, at])) {
    add(around, "line", { x1: x(at), x2: x(at), y1: 0, y2: height + 5, class: "rule" });
    add(around, "text", { x: x(at), y: height + 19, "text-anchor": "middle" }, label);
  }
  for (const at of yTicks ?? ticks(y0, y1, Math.max(height / 45, 2))) {
    add(around, "line", { x1: -5, x2: width, y1: y(at), y2: y(at), class: "rule" });
    add(around, "text", { x: -8, y: y(at) + 4, "text-anchor": "end" }, at);
  }
  add(around, "text", { x: width / 2, y: height + 39, "text-anchor": "middle" }, xLabel);
  add(around, "text", { transform: `translate(-48 ${height / 2}) rotate(-90)`, "text-anchor": "middle" }, yLabel);
  const area = add(around, "svg", { width, height });
  add(around, "rect", { width, height, class: "frame" });
  return { around, area, x, y, width, height };
}

// Axes at one scale along both. An axis with only one value gets that as its tick.
function plane(svg, extent, titles, [onlyX, onlyY] = [null, null]) {
  const [spanX, spanY] = [extent[1] - extent[0], extent[3] - extent[2]].map(Math.abs);
  const scale = WIDTH / Math.max(spanX, spanY);
  const only = [onlyX === null ? null : [[onlyX, onlyX]], onlyY === null ? null : [onlyY]];
  return axes(svg, extent, Math.max(spanX * scale, 120), Math.max(spanY * scale, 120), ...titles, ...only);
}

function imageUrl(rows, columns, colourAt) {
  const canvas = Object.assign(document.createElement("canvas"), { width: columns, height: rows });
  const pixels = new ImageData(columns, rows);
  for (let i = 0; i < rows * columns; i++) pixels.data.set(colourAt(i), 4 * i);
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  return canvas.toDataURL();
}

function drawMap() {
  const map = data.maps[byId("band").selectedIndex];
  const range = +byId("range").value;
  byId("range-value").textContent = range;
  const { around, area, x, y, width, height } = plane(byId("map"), data.extent, data.titles, data.onlyValues);
  const place = (href, [x0, x1, y0, y1], more) =>
    add(area, "image", { href, x: x(x0), y: y(y1), width: x(x1) - x(x0), height: y(y0) - y(y1), preserveAspectRatio: "none", ...more });
  if (data.photo) place(data.photo.url, data.photo.extent, { id: "photo" });
  const below = atob(map.below);
  const cells = imageUrl(...map.shape, (i) => {
    const share = 1 - below.charCodeAt(i) / data.stepsPerDb / range;
    const opacity = below.charCodeAt(i) === data.notSearched ? 0 : !data.photo ? 255 : share < 0 ? 0 : 180;
    return [...data.colours[Math.round(255 * Math.max(share, 0))], opacity];
  });
  place(cells, data.extent, { class: "cells" });

  for (const { name, outline } of data.regions) {
    const [xs, ys] = [outline.map((at) => x(at[0])), outline.map((at) => y(at[1]))];
    add(area, "polygon", { points: xs.map((at, i) => `${at},${ys[i]}`).join(" "), class: "region" });
    const label = { x: (Math.min(...xs) + Math.max(...xs)) / 2, y: Math.min(Math.max(...ys) + 15, height - 5) };
    add(area, "text", { ...label, "text-anchor": "middle", class: "on-map" }, name);
  }
  for (const { number, at, radii, confident } of map.sources) {
    const group = add(area, "g", { transform: `translate(${x(at[0])} ${y(at[1])})`, "data-source": number });
    add(group, "path", { d: confident ? "M-9 0L0-9L9 0L0 9Z" : "M-5-5L5 5M-5 5L5-5", class: "source" });
    if (radii) add(group, "ellipse", { rx: Math.abs(x(radii[0]) - x(0)), ry: Math.abs(y(radii[1]) - y(0)), class: "source" });
    add(group, "text", { x: 10, y: -9, class: "on-map" }, number);
  }

  const bar = imageUrl(256, 1, (i) => [...data.colours[255 - i], 255]);
  add(around, "image", { href: bar, x: width + 12, width: 14, height, preserveAspectRatio: "none" });
  for (const level of ticks(map.top - range, map.top, Math.max(height / 50, 2))) {
    add(around, "text", { x: width + 31, y: ((map.top - level) / range) * height + 4 }, level);
  }
  const turned = `translate(${width + 76} ${height / 2}) rotate(-90)`;
  add(around, "text", { transform: turned, "text-anchor": "middle" }, `${data.unit} at each point`);
}

function drawSpectra(id, curves) {
  const levels = curves.flatMap((curve) => curve.level_db).filter((level) => level !== null);
  if (!levels.length) return;
  const octaves = data.frequencies.map(Math.log2);
  const top = levels.reduce((a, b) => Math.max(a, b));
  const bottom = Math.max(levels.reduce((a, b) => Math.min(a, b)), top - 60);
  const margin = (octaves.at(-1) - octaves[0]) / 25 || 0.5;
  const xTicks = [];
  octaves.forEach((at, band) => {
    if (!band || at - xTicks.at(-1)[0] > 2.3 * margin) xTicks.push([at, Math.round(data.frequencies[band])]);
  });
  const extent = [octaves[0] - margin, octaves.at(-1) + margin, bottom - 3, top + 3];
  const { area, x, y } = axes(byId(id), extent, WIDTH + 70, 270, "Frequency [Hz]", `Level [${data.unit}]`, xTicks);
  curves.forEach(({ name, level_db, doubtful }, index) => {
    const colour = PALETTE[index % PALETTE.length];
    const step = (level, band) => `${band && level_db[band - 1] !== null ? "L" : "M"}${x(octaves[band])} ${y(level)}`;
    const d = level_db.map((level, band) => (level === null ? "" : step(level, band))).join("");
    add(area, "path", { d, fill: "none", stroke: colour, "stroke-width": 1.6 });
    level_db.forEach((level, band) => {
      if (level === null) return;
      const dot = { cx: x(octaves[band]), cy: y(level), r: octaves.length > 40 ? 1.8 : 3.5, stroke: colour };
      add(add(area, "circle", { ...dot, fill: doubtful[band] ? "white" : colour }), "title", {}, `${name}: ${level.toFixed(1)} ${data.unit}`);
    });
    const entry = Object.assign(document.createElement("span"), { textContent: `● ${name}` });
    byId(`${id}-key`).appendChild(entry).style.color = colour;
  });
}

function drawArray() {
  const [xs, ys] = [0, 1].map((axis) => data.mics.map((mic) => mic.at[axis]));
  const [x0, x1, y0, y1] = [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)];
  const pad = 0.12 * Math.max(x1 - x0, y1 - y0, 0.01);
  const { area, x, y } = plane(byId("array"), [x0 - pad, x1 + pad, y0 - pad, y1 + pad], data.arrayTitles);
  for (const { channel, at, fault } of data.mics) {
    add(area, "circle", { cx: x(at[0]), cy: y(at[1]), r: 3, fill: fault ? "#c62828" : PALETTE[0] });
    const label = { x: x(at[0]) + 4, y: y(at[1]) - 4, "font-size": data.mics.length > 32 ? 9 : 13 };
    add(area, "text", { ...label, fill: fault ? "#c62828" : "#1d2329" }, fault ? `${channel} ${fault}` : channel);
  }
}

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const text = (row) => row.cells[heading.cellIndex].textContent;
  const order = (a, b) => parseFloat(a) - parseFloat(b) || a.localeCompare(b, "en", { numeric: true });
  body.append(...[...body.rows].sort((a, b) => sign * order(text(a), text(b))));
}

for (const map of data.maps) byId("band").add(new Option(map.name));
byId("band").addEventListener("change", drawMap);
byId("range").addEventListener("input", drawMap);
for (const heading of document.querySelectorAll(".sortable th")) heading.addEventListener("click", () => sortBy(heading));
drawMap();
drawSpectra("source-spectra", data.sourceCurves);
drawSpectra("region-spectra", data.regionCurves);
drawArray();
