// The page of a campaign: its runs in a table, their spectra over each other, and their trend.
const data = JSON.parse(document.getElementById("data").textContent);
const { runs } = data;
const numeric = data.labels.filter((_, index) => runs.some(({ labels }) => typeof labels[index] === "number"));
const subject = menu("subject", [...new Set(runs.flatMap(({ curves }) => curves.map(({ name }) => name)))], () => show());
const reference = menu("reference", ["nothing", ...runs.map(({ name }) => name)], () => show());
const against = menu("against", numeric, () => show());
const run = menu("run", runs.map(({ name }) => name), () => choose(run.selectedIndex));
const table = new Table("runs", (row) => choose(row));
const pictures = el("div", { class: "columns" });
let chosen = null;

const curveOf = (each) => each.curves.find(({ name }) => name === subject.value);
const shown = () => runs.flatMap((each, key) => (curveOf(each) ? [{ ...curveOf(each), name: each.name, key, colour: colourOf(key), labels: each.labels }] : []));
const unitOf = (curves) => (new Set(curves.map(({ unit }) => unit)).size === 1 ? curves[0].unit : "dB, in different units");

const overlay = curveFigure("spectra", "Spectra by run", (width) => {
  const frequencies = [...new Set(shown().flatMap((curve) => curve.frequencies))].sort((a, b) => a - b);
  const inBands = (curve, values) => values && frequencies.map((frequency) => values[curve.frequencies.indexOf(frequency)] ?? null);
  let curves = shown().map((curve) => ({ ...curve, ...Object.fromEntries(["levels", "floor", "spread", "doubtful"].map((part) => [part, inBands(curve, curve[part])])) }));
  if (!reference.selectedIndex) return spectra(subject.value, curves, frequencies, unitOf(curves), width, -1, chosen);
  const base = curves.find(({ key }) => key === reference.selectedIndex - 1);
  curves = curves.filter((curve) => curve !== base && curve.unit === base?.unit).map((curve) => ({
    ...curve, floor: null,
    levels: curve.levels.map((level, band) => (level === null || base.levels[band] === null ? null : level - base.levels[band])),
    spread: curve.spread?.map((std, band) => Math.hypot(std, base.spread[band])),
  }));
  return spectra(`${subject.value}, less ${reference.value}`, curves, frequencies, "dB", width, -1, chosen);
}, (key) => choose(key));

const trend = curveFigure("trend", "Level by label", () => {
  const [curves, label] = [shown(), data.labels.indexOf(against.value)];
  const total = ({ levels, weights }) => 10 * Math.log10(levels.reduce((sum, level, band) => sum + (level === null ? 0 : weights[band] * 10 ** (level / 10)), 0));
  const points = curves.filter((curve) => typeof curve.labels[label] === "number" && isFinite(total(curve))).map((curve) => ({ name: curve.name, key: curve.key, colour: curve.colour, x: [curve.labels[label]], y: [total(curve)] }));
  const values = points.map(({ x }) => x[0]);
  const ends = [Math.min(...values), Math.max(...values)];
  const laws = data.laws.filter((law) => law.region === subject.value && law.label === against.value && ends[0] > 0).map((law) => ({
    name: `${law.condition || "Fit"}: exponent ${law.exponent.toFixed(1)}`, key: -1, colour: "#888888", mode: "lines", x: ends, y: ends.map((value) => law.level_at_1_db + 10 * law.exponent * Math.log10(value)),
  }));
  return {
    name: `${subject.value}, over all bands`, curves: [...laws, ...points], chosen,
    xaxis: { title: axisTitle(against.value), ...(laws.length && { type: "log", tickvals: values }) }, yaxis: { title: axisTitle(`Level [${unitOf(curves)}]`) },
    hover: (value, level) => `${level.toFixed(1)} dB at ${value}`,
  };
}, (key) => key >= 0 && choose(key));

function choose(index) {
  chosen = run.selectedIndex = index;
  show();
}

function show() {
  const each = runs[run.selectedIndex];
  table.highlight(chosen);
  overlay.draw();
  if (numeric.length) trend.draw();
  pictures.replaceChildren(...each.pictures.map(({ text, url }) => el("div", {}, el("img", { src: url, alt: `${each.name}: ${text}` }), caption(`${text}.`))));
  if (!each.pictures.length) pictures.append(caption("This page holds the maps of the first runs only. The run's name in the table leads to its own."));
}

table.show({ ...data.table, links: data.table.folders.map((folder) => `${encodeURIComponent(folder)}/report.html`) }, "runs", [...runs.keys()]);
const trendSection = section("trend-section", "Trend", controls(labelled("Against", against), trend.saveButton), trend.element);
trendSection.hidden = !numeric.length;
document.querySelector("main").append(
  el("p", { id: "sentence" }, data.sentence),
  el("ul", { id: "warnings", hidden: !data.doubts.length }, data.doubts.map((doubt) => el("li", {}, doubt))),
  section("run-section", "Runs", table.element, controls(table.saveButton), caption("Each row has the run's loudest source. A name leads to that run's own report."), terms(data.legend, "legend")),
  el("div", { class: "columns" },
    section("spectra-section", "Spectra", controls(labelled("Of", subject), labelled("Less", reference), overlay.saveButton), overlay.element,
      caption("Bars are one standard deviation, and a hollow point is flagged. In a gap nothing stands out; a triangle is the most that a region can have there.")),
    trendSection,
  ),
  section("map-section", "Maps", controls(labelled("Run", run)), pictures),
);
show();
