// The page of several methods on one input: their maps side by side, in one band and on one scale.
const data = JSON.parse(document.getElementById("data").textContent);
const { methods } = data;
const band = menu("band", methods[0].views.map(({ name }) => name), () => show());
const subject = menu("subject", methods[0].curves.map(({ name }) => name), () => curves.draw());
const range = slider("range", 3, 60, 20, () => show());
const rangeText = el("output");
const sameScale = el("input", { type: "checkbox", checked: true, autocomplete: "off", onchange: () => show() });
const maps = methods.map((_, index) => new MapView(`map-${index + 1}`, { compact: true }));
const loudest = new Table("loudest");

const curves = curveFigure("spectra", "Spectra by method", (width) => {
  const each = methods.map(({ label, curves }) => ({ ...curves[subject.selectedIndex], name: label, floor: null }));
  return spectra(subject.value, each, data.frequencies, data.unit, width, methods[0].views[band.selectedIndex].band ?? -1);
}, (_, chosen) => {
  band.selectedIndex = methods[0].views.findIndex((view) => view.band === chosen);
  show();
});

function show() {
  const views = methods.map(({ views }) => views[band.selectedIndex]);
  const top = Math.max(...views.filter(({ sources }) => sources.length).map((view) => view.top));
  rangeText.textContent = range.value;
  methods.forEach(({ label, picture }, index) => {
    if (picture.photo) picture.photo.url = data.photo;
    Object.assign(maps[index], { range: +range.value, top: sameScale.checked && isFinite(top) ? top : null });
    maps[index].show(picture, { ...views[index], title: `${views[index].name}, ${label}` });
  });
  const titles = views.map(({ table }) => table.titles).reduce((a, b) => (b.length > a.length ? b : a)).slice(1);
  const rows = views.map(({ table }, index) => [methods[index].label, `${table.rows.length}`, ...titles.map((title) => table.rows[0]?.[table.titles.indexOf(title)] ?? "")]);
  const links = methods.map(({ label }) => `${encodeURIComponent(data.folders[label])}/report.html`);
  loudest.show({ titles: ["Method", "Sources", ...titles], rows, links }, `methods ${band.value}`);
  heading.textContent = `The loudest source of each method, ${band.value}`;
  curves.draw();
}

const heading = el("p", { id: "sentence" });
const notes = [...new Set(methods.map(({ picture }) => picture.caption))].map((text) => caption(`${text}.`));
document.querySelector("main").append(
  el("section", { id: "answer" },
    el("div", {}, heading, loudest.element, controls(loudest.saveButton), caption("A method's name leads to its own report. The row of one that found no source is empty."), terms(data.legend, "legend")),
    el("ul", { id: "warnings", hidden: !data.doubts.length }, data.doubts.map((doubt) => el("li", {}, doubt))),
  ),
  section("maps", "Maps",
    controls(labelled("Band", band), labelled("Range", range, " ", rangeText, " dB"), labelled("One colour scale", sameScale)),
    el("div", { class: "panels" }, maps.map(({ element }) => element)),
    caption("A diamond marks a source on which no flag casts doubt, and a cross a doubtful one."), ...notes,
  ),
  el("div", { class: "columns" },
    section("spectra-section", "Spectra", controls(labelled("Of", subject), curves.saveButton), curves.element, caption("A hollow point is flagged. Click a point to see its band.")),
    section("fact-section", "Checks", terms(data.facts, "facts")),
  ),
);
show();
