// All views of one analysis, linked: they show the same band, and mark the same source.
class Results {
  // `picked(number or null, place)` is told of each click on the map or on a source.
  constructor(root, picked = () => {}) {
    Object.assign(this, { picked, index: 0, chosen: null });
    const pick = (number, at) => {
      this.select(this.index, number);
      picked(number, at);
    };
    const pickRow = (view) => (row) => pick(view().sources[row].number, view().sources[row].at);
    this.sentence = el("p", { id: "sentence" });
    this.ranking = new Table("ranking", pickRow(() => this.data.views[0]));
    this.doubts = el("ul", { id: "warnings" });
    this.players = el("div", { id: "audio" });
    this.band = el("select", { id: "band", autocomplete: "off", onchange: () => this.select(this.band.selectedIndex) });
    this.map = new MapView("map", { choose: pick });
    this.map.controls.prepend(labelled("Band", this.band));
    this.sources = new Table("sources", pickRow(() => this.view));
    this.sourceNote = caption();
    this.legend = el("div");
    this.regions = new Table("regions");
    this.bands = new Table("bands", (row) => this.selectBand(row));
    const spectraOf = (id, name, curves, choose) =>
      curveFigure(id, name, (width) => spectra(name, curves(), this.data.frequencies, this.data.unit, width, this.view.band ?? -1, this.chosen), choose);
    this.sourceSpectra = spectraOf("source-spectra", "Source spectra", () => this.data.sourceCurves, (number, band) => this.selectBand(band, number));
    this.regionSpectra = spectraOf("region-spectra", "Region spectra", () => this.data.regionCurves, (_, band) => this.selectBand(band));
    this.spectraNote = caption();
    this.regionNote = caption();
    this.solid = solidFigure(() => ({ data: this.data, view: this.view, index: this.index, range: this.map.range }));
    this.time = new TimeView();
    this.events = new EventView();
    this.array = arrayFigure(() => this.data);
    this.arrayNote = caption();
    this.facts = el("div");
    const saveAll = button("Save CSV of all bands", () => this.saveAllBands());
    this.parts = {
      answer: el("section", { id: "answer", "aria-label": "The answer" }, el("div", {}, this.sentence, this.ranking.element, this.players), this.doubts),
      map: section("map-section", "Map", this.map.element),
      sources: section("source-section", "Sources", controls(this.sources.saveButton, saveAll), this.sources.element, this.sourceNote, this.legend),
      spectra: section("spectra-section", "Source spectra", controls(this.sourceSpectra.saveButton), this.sourceSpectra.element, this.spectraNote),
      solid: section("solid-section", "In three dimensions", el("details", {}, el("summary", {}, "Show, and drag to turn"), controls(this.solid.saveButton), this.solid.element)),
      regionSpectra: section("region-spectra-section", "Region spectra", controls(this.regionSpectra.saveButton), this.regionSpectra.element, this.regionNote),
      regions: section("region-section", "Region levels", controls(this.regions.saveButton), this.regions.element),
      bands: section("band-section", "Resolution", controls(this.bands.saveButton), this.bands.element,
        caption("The half-power beam width and the highest side lobe in this region, and the share of the signal that the sources explain.")),
      array: section("array-section", "Array", controls(this.array.saveButton), this.array.element, this.arrayNote),
      facts: section("fact-section", "Checks", this.facts),
    };
    const { answer, map, sources, spectra: sourceSpectra, bands, array, facts, ...more } = this.parts;
    this.solid.element.hidden = true;
    more.solid.querySelector("details").addEventListener("toggle", (event) => (this.solid.element.hidden = !event.target.open));
    this.columns = el("div", { class: "columns" }, map, el("div", { class: "stack" }, sources, sourceSpectra), ...this.events.sections, ...this.time.sections, ...Object.values(more), bands, array, facts);
    root.append(answer, this.columns);
  }

  get view() {
    return this.data.views[this.index];
  }

  // `index` is that of a view. It is kept from the last analysis if that had the same bands.
  show(data, index = null, chosen = null) {
    const same = String(data.frequencies) === String(this.data?.frequencies);
    this.data = data;
    const { views: [all], answer, regionCurves } = data;
    this.sentence.textContent = answer.sentence;
    this.showSources(this.ranking, all, answer.rows);
    this.doubts.replaceChildren(...answer.doubts.map((doubt) => el("li", {}, doubt)));
    this.doubts.hidden = !answer.doubts.length;
    this.players.replaceChildren(...data.audio.map(({ name, url }) => labelled(name, el("audio", { controls: true, src: url, preload: "metadata", "aria-label": name }))));
    this.band.replaceChildren(...data.views.map(({ name }) => new Option(name)));
    this.legend.replaceChildren(terms(data.legend, "legend"));
    this.bands.show(data.bands, "resolution", [...data.frequencies.keys()]);
    this.facts.replaceChildren(terms(data.facts, "facts"), el("h2", {}, "Settings"), terms(data.settings, "settings"));
    this.arrayNote.textContent = `${data.array.caption}.`;
    this.spectraNote.textContent = [
      "The ten loudest sources at most. A hollow point is doubtful, and a gap is a band in which the source was not found.",
      data.sourceCurves.some(({ floor }) => floor) && "A triangle is the most that it can have there.",
      data.sourceCurves.some(({ spread }) => spread) && "Bars are one standard deviation.",
      "Click a point to see its band.",
    ].filter(Boolean).join(" ");
    this.regionNote.textContent = [
      "A hollow point is flagged, and a gap is a band in which nothing was found in the region.",
      regionCurves.some(({ spread }) => spread) && "Bars are one standard deviation.",
      regionCurves.some(({ floor }) => floor) && "A dotted line with triangles is the floor, under which a region's level cannot be told.",
    ].filter(Boolean).join(" ");
    this.parts.spectra.hidden = !data.sourceCurves.length || data.frequencies.length < 2;
    this.parts.regions.hidden = !regionCurves.length;
    this.parts.regionSpectra.hidden = !regionCurves.length || data.frequencies.length < 2;
    this.parts.solid.hidden = !data.solid;
    this.select(index ?? (same ? this.index : 0), chosen);
    this.events.show(data);
    this.time.show(data);
    // The array lies far down the page, so it need not hold up the map.
    setTimeout(() => this.array.draw(), 50);
  }

  showSources(table, view, most = Infinity) {
    const sources = view.sources.slice(0, most);
    table.show({ titles: view.table.titles, rows: view.table.rows.slice(0, most) }, `sources ${view.name}`, sources.map(({ number }) => number), signsOf(sources));
    table.element.hidden = !sources.length;
  }

  selectBand(band, chosen = this.chosen) {
    this.select(this.data.views.findIndex((view) => view.band === band), chosen);
  }

  select(index, chosen = this.chosen) {
    Object.assign(this, { index, chosen });
    const { data, view } = this;
    this.band.selectedIndex = index;
    this.map.cursor = null;
    this.map.show(data.picture, view, chosen);
    this.parts.sources.firstChild.textContent = `Sources, ${view.name}`;
    this.showSources(this.sources, view);
    this.sourceNote.textContent = view.sources.length ? data.levelNote : "No source was found.";
    for (const table of [this.sources, this.ranking]) table.highlight(chosen);
    this.bands.highlight(view.band);
    const count = data.frequencies.length;
    this.regions.show({ ...data.regions, rows: data.regions.rows.filter((_, row) => view.band === null || row % count === view.band) }, `regions ${view.name}`);
    this.sourceSpectra.draw();
    this.regionSpectra.draw();
    if (data.solid) this.solid.draw();
    this.changed?.();
  }

  saveAllBands() {
    const views = this.data.views.filter(({ band }) => band !== null);
    const rows = views.flatMap(({ band, table }) => table.rows.map(([number, ...rest]) => [number, `${this.data.frequencies[band]}`, ...rest]));
    saveTable("sources by band", { titles: views[0].table.titles.toSpliced(1, 0, "Hz"), rows });
  }
}
