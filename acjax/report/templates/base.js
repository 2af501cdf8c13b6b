// What all views share. These scripts are joined into one, in the order of `page.SCRIPTS`.
// Text from the user's files reaches the page only as text nodes, and Plotly only through `plain`.
const PALETTE = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#b37700", "#56b4e9", "#000000", "#882255", "#999933", "#888888"];
const INK = "#1d2329";
const FONT = { family: "system-ui, sans-serif", size: 13, color: INK };
const AXIS = { showline: true, mirror: true, linecolor: INK, ticks: "outside", zeroline: false, gridcolor: "#e3e7eb", automargin: false };
const TOUCH = matchMedia("(pointer: coarse)").matches;

// An element. Attributes that start with "on" are listeners, and children that are null are left out.
function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat().filter((child) => child != null));
  return element;
}

const button = (text, onclick, more = {}) => el("button", { type: "button", onclick, ...more }, text);
const labelled = (text, ...controls) => el("label", {}, `${text} `, ...controls);
const section = (id, title, ...children) => el("section", { id }, el("h2", {}, title), ...children);
const caption = (text = "") => el("p", { class: "caption" }, text);
const controls = (...children) => el("div", { class: "controls" }, ...children);
const slider = (name, min, max, value, oninput) => el("input", { type: "range", name, min, max, value, oninput, autocomplete: "off" });
const menu = (id, names, onchange) => el("select", { id, autocomplete: "off", onchange }, names.map((name) => new Option(name, name)));
const terms = (entries, id) => el("dl", { id }, Object.entries(entries).flatMap(([term, text]) => [el("dt", {}, term), el("dd", {}, text)]));
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const signsOf = (sources) => sources.map(({ confident }) => (confident ? "◇" : "×"));
const colourOf = (index) => PALETTE[index % PALETTE.length];

// Plotly reads a few HTML tags, and TeX between dollar signs, in its text.
const plain = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;").replaceAll("$", "&#36;");
const axisTitle = (text) => ({ text: plain(text), standoff: 6, font: FONT });
const fileName = (text) => text.replace(/[^\p{L}\p{N}.-]+/gu, "-").replace(/^-|-$/g, "");

function download(name, content) {
  const href = content instanceof Blob ? URL.createObjectURL(content) : content;
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

// The rows, bottom first, of an image that `payload.packed` made. NaN where nothing was searched.
function unpack({ top, shape: [rows, columns], below, stepsPerDb }) {
  const bytes = atob(below);
  const level = (i) => {
    const steps = bytes.charCodeAt(2 * i) + 256 * bytes.charCodeAt(2 * i + 1);
    return steps === 65535 ? NaN : top - steps / stepsPerDb;
  };
  return Array.from({ length: rows }, (_, row) => Array.from({ length: columns }, (_, column) => level(row * columns + column)));
}

// Ticks for an axis of octaves: as many of the frequencies as have room.
function frequencyTicks(frequencies, pixels) {
  const room = (Math.log2(frequencies.at(-1) / frequencies[0]) * 46) / pixels;
  const kept = [];
  for (const frequency of frequencies) if (!kept.length || Math.log2(frequency / kept.at(-1)) >= room) kept.push(frequency);
  return { tickvals: kept.map(Math.log2), ticktext: kept.map((frequency) => `${Math.round(frequency)}`), tickangle: 0 };
}

// A Plotly figure as wide as its parent. `describe(width)` gives its traces, layout and name.
class Figure {
  constructor(id, label, describe) {
    this.describe = describe;
    this.plot = el("div", { id, class: "plot" });
    this.element = el("div", { class: "figure", role: "img", "aria-label": label }, this.plot);
    this.saveButton = button("Save picture", () => this.save(), { "aria-label": `Save picture: ${label}` });
    this.handlers = {};
    const resized = () => this.wanted && !matchMedia("print").matches && this.element.clientWidth !== this.width && this.draw();
    new ResizeObserver(() => requestAnimationFrame(resized)).observe(this.element);
  }

  async draw() {
    this.wanted = true;
    this.width = this.element.clientWidth;
    if (!this.width) return;
    const { traces, layout, name } = this.describe(this.width);
    this.name = name;
    const title = { text: plain(name), font: { size: this.width < 480 ? 11 : 13 }, y: 1, yanchor: "top", pad: { t: 9 } };
    const usual = { width: this.width, font: FONT, title, showlegend: false, dragmode: TOUCH ? false : "zoom" };
    const first = !this.plot.on;
    await Plotly.react(this.plot, traces, { ...usual, ...layout }, { displayModeBar: false, showTips: false, doubleClick: false });
    if (first) for (const [event, handler] of Object.entries(this.handlers)) this.plot.on(event, handler);
    // With these, the style sheet for print can scale a figure without drawing it again.
    this.element.style.setProperty("--shape", `${this.width} / ${layout.height}`);
    for (const svg of this.plot.querySelectorAll(".main-svg")) svg.setAttribute("viewBox", `0 0 ${this.width} ${layout.height}`);
  }

  async save(layout = {}) {
    const figure = { data: this.plot.data, layout: { ...this.plot.layout, paper_bgcolor: "white", ...layout } };
    const { width, height } = figure.layout;
    const url = await Plotly.toImage(this.plot.layout.scene ? this.plot : figure, { format: "png", width, height, scale: 2 });
    download(`${fileName(this.name)}.png`, url);
  }
}
