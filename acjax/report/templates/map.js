// A map with its sources, regions and photo. It zooms, and reads out the level under the pointer.
const MARGIN = { l: 62, r: 12, t: 30, b: 108, autoexpand: false };
const MARKER_RADIUS = 9;
const MOST_LABELS = 20;

// Each label's offset in pixels from what it names, such that it covers no other and no marker.
// Those for which no room is left are dropped; zooming in brings them back.
function placeLabels(labels, markers, width, height) {
  const taken = markers.map(([x, y]) => [x, y, MARKER_RADIUS - 2, MARKER_RADIUS - 2]);
  const turns = [-45, -135, 45, 135, 0, 180, -90, 90].map((angle) => [Math.cos, Math.sin].map((f) => +f((angle * Math.PI) / 180).toFixed(3)));
  return labels.flatMap((label) => {
    const [[x, y], w, h] = [label.pixel, 3.7 * label.text.length + 4, 10];
    const offsets = [8, 22, 38].flatMap((gap) => turns.map(([c, s]) => [gap * c + Math.sign(c) * w, gap * s + Math.sign(s) * h]));
    const inside = ([dx, dy]) => x + dx >= w && x + dx <= width - w && y + dy >= h && y + dy <= height - h;
    const clear = ([dx, dy]) => taken.every(([a, b, c, d]) => Math.abs(x + dx - a) >= w + c || Math.abs(y + dy - b) >= h + d);
    const offset = offsets.find((each) => inside(each) && clear(each));
    if (offset) taken.push([x + offset[0], y + offset[1], w + 1, h + 1]);
    return offset ? [{ ...label, offset }] : [];
  });
}

class MapView {
  // `choose(number or null, place)` is told of a click. A page may set `top`, the level at the top of
  // the colours, and a `tool` of Plotly's with which outlines are drawn and given to `drawn(corners)`.
  constructor(id, { choose = () => {}, compact = false } = {}) {
    Object.assign(this, { choose, compact, range: 20, top: null, zoom: null, tool: null, cursor: null });
    this.figure = new Figure(id, "Source map", (width) => this.describe(width));
    this.figure.handlers.plotly_relayout = (change) => this.changed(change);
    const frame = this.figure.element;
    Object.assign(frame, { tabIndex: 0, role: "application" });
    frame.setAttribute("aria-label", "Source map. Arrow keys move a cursor, Enter chooses, plus and minus zoom, 0 shows all.");
    frame.addEventListener("pointermove", (event) => this.readOut(this.pointed(event)));
    frame.addEventListener("click", (event) => this.pick(this.pointed(event)));
    frame.addEventListener("dblclick", () => this.zoomBy(null));
    frame.addEventListener("keydown", (event) => this.pressed(event));
    frame.addEventListener("blur", () => (this.cross.hidden = true));
    this.cross = frame.appendChild(el("div", { class: "cursor", hidden: true }));
    this.readout = el("output", { class: "readout" }, "Point at the map to read a position and its level.");
    this.rangeText = el("output", {}, this.range);
    const redraw = () => this.figure.draw();
    const ranged = (event) => {
      this.rangeText.textContent = this.range = +event.target.value;
      redraw();
    };
    this.photoOpacity = slider("photo-opacity", 0, 100, 100, redraw);
    this.mapOpacity = slider("map-opacity", 0, 100, 75, redraw);
    this.fov = el("input", { type: "number", name: "fov", min: 1, max: 170, step: "any", autocomplete: "off", oninput: redraw });
    this.photoControls = controls(labelled("Photo", this.photoOpacity), labelled("Map", this.mapOpacity), labelled("Field of view [deg]", this.fov));
    this.saveButton = button("Save picture", () => this.save(), { "aria-label": "Save picture: Source map" });
    this.controls = controls(
      labelled("Range", slider("range", 3, 60, this.range, ranged), " ", this.rangeText, " dB"),
      el("span", {}, button("+", () => this.zoomBy(0.5), { "aria-label": "Zoom in" }), " ", button("−", () => this.zoomBy(2), { "aria-label": "Zoom out" }), " ", button("All", () => this.zoomBy(null), { "aria-label": "Show all of the map" })),
      this.saveButton,
    );
    this.caption = caption();
    this.element = el("div", {}, compact ? [frame, this.readout, controls(this.saveButton)] : [this.controls, this.photoControls, frame, this.readout, this.caption]);
  }

  // `picture` is what all maps of an analysis share, and `view` one map with its sources.
  show(picture, view, chosen = null) {
    if (String(picture.limits) !== String(this.picture?.limits)) this.zoom = this.cursor = null;
    if (view !== this.view) this.levels = unpack(view);
    if (picture.photo?.fov && !this.picture?.photo?.fov) this.fov.value = picture.photo.fov;
    Object.assign(this, { picture, view, chosen });
    this.photoControls.hidden = !picture.photo;
    this.fov.parentElement.hidden = !picture.photo?.fov;
    const noun = view.marks ?? "source";
    const has = (test) => view.sources.some(test);
    this.caption.textContent = [
      `${picture.caption}.`,
      has((source) => source.confident) && `A diamond marks each ${noun} on which no flag casts doubt.`,
      has((source) => !source.confident) && `A cross marks a doubtful ${noun}; its flags say why.`,
      has((source) => source.ends) && "A line shows the length of a line source.",
      has((source) => source.radii) && "An ellipse is the 95% range of a position.",
      picture.regions.length && "Dashed outlines are regions.",
    ].filter(Boolean).join(" ");
    return this.figure.draw();
  }

  // A space with one value along an axis is drawn as a curve along the other.
  get along() {
    return this.picture.only[1] !== null ? 0 : this.picture.only[0] !== null ? 1 : null;
  }

  // The size of the plotting area, and the values at its edges: the same scale along both axes.
  fit(width) {
    const [x0, x1, y0, y1] = this.picture.limits;
    const across = width - MARGIN.l - MARGIN.r;
    const tallest = this.compact ? 300 : clamp(innerHeight - 330, 320, 560);
    const height = Math.round(clamp(across * Math.abs((y1 - y0) / (x1 - x0)), 130, tallest));
    const area = [Math.round(clamp(height * Math.abs((x1 - x0) / (y1 - y0)), 130, across)), height];
    const whole = Math.max(Math.abs(x1 - x0) / area[0], Math.abs(y1 - y0) / area[1]);
    const { centre, share } = this.zoom ?? { centre: [(x0 + x1) / 2, (y0 + y1) / 2], share: 1 };
    const ranges = [x1 - x0, y1 - y0].map((span, axis) => [-0.5, 0.5].map((side) => centre[axis] + side * Math.sign(span) * area[axis] * whole * share));
    Object.assign(this, { area, ranges, whole, left: MARGIN.l + Math.floor((across - area[0]) / 2) });
  }

  pixel([x, y]) {
    const [[x0, x1], [y0, y1]] = this.ranges;
    return [((x - x0) / (x1 - x0)) * this.area[0], ((y1 - y) / (y1 - y0)) * this.area[1]];
  }

  place([across, down]) {
    const [[x0, x1], [y0, y1]] = this.ranges;
    return [x0 + (across / this.area[0]) * (x1 - x0), y1 - (down / this.area[1]) * (y1 - y0)];
  }

  pointed({ clientX, clientY }) {
    const box = this.figure.plot.getBoundingClientRect();
    const pixel = [clientX - box.left - this.left, clientY - box.top - MARGIN.t];
    return this.area && pixel.every((value, axis) => value >= 0 && value <= this.area[axis]) ? pixel : null;
  }

  // The place on the map of a pixel, and the pixel of a source's marker.
  spot(pixel) {
    const at = this.place(pixel);
    return this.along === null ? at : this.picture.only.map((only) => only ?? at[0]);
  }

  marked(source) {
    return this.along === null ? source.at : [source.at[this.along], source.level ?? this.view.top];
  }

  sourceAt(pixel) {
    const gap = (source) => Math.hypot(...this.pixel(this.marked(source)).map((value, axis) => value - pixel[axis]));
    return this.view.sources.filter((source) => gap(source) <= MARKER_RADIUS + 2).sort((a, b) => gap(a) - gap(b))[0];
  }

  readOut(pixel) {
    if (!pixel) return;
    const { extent: [x0, x1, y0, y1], titles, only, camera } = this.picture;
    const [at, [rows, columns], source] = [this.spot(pixel), this.view.shape, this.sourceAt(pixel)];
    const level = this.levels[Math.floor(((at[1] - y0) / (y1 - y0)) * rows)]?.[Math.floor(((at[0] - x0) / (x1 - x0)) * columns)];
    let parts = titles.map((title, axis) => [title, at[axis]]).filter((_, axis) => only[axis] === null);
    if (camera) {
      const [x, y, z] = [0, 1, 2].map((i) => at[0] * camera[0][i] + at[1] * camera[1][i] + camera[2][i]);
      parts = [["azimuth [deg]", Math.atan2(y, x)], ["elevation [deg]", Math.atan2(z, Math.hypot(x, y))]].map(([title, angle]) => [title, (angle * 180) / Math.PI]);
    }
    const where = parts.map(([title, value]) => title.replace(/ \[(.*)\]/, (_, unit) => ` = ${value.toFixed(unit === "m" ? 3 : 1)} ${unit}`));
    const what = isNaN(level) ? "not searched" : level < this.view.top - 150 ? "nothing found here" : `${level.toFixed(1)} ${this.view.unit}`;
    this.readout.textContent = `${where.join(", ")}: ${what}${source ? ` (${this.view.marks ?? "source"} ${source.number})` : ""}`;
  }

  pick(pixel) {
    this.readOut(pixel);
    if (pixel && !this.tool) this.choose(this.sourceAt(pixel)?.number ?? null, this.spot(pixel));
  }

  pressed(event) {
    const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    const factor = { "+": 0.5, "=": 0.5, "-": 2, 0: null }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey || (!step && factor === undefined && event.key !== "Enter")) return;
    event.preventDefault();
    const pixel = this.pixel(this.focus());
    if (step) this.cursor = this.place(pixel.map((value, axis) => clamp(value + step[axis] * (event.shiftKey ? 2 : 12), 0, this.area[axis] - 1)));
    else if (event.key === "Enter") this.pick(pixel);
    else this.zoomBy(factor);
    const [x, y] = this.pixel(this.focus());
    Object.assign(this.cross.style, { left: `${this.left + x}px`, top: `${MARGIN.t + y}px` });
    this.cross.hidden = false;
    this.readOut([x, y]);
  }

  // Where the keyboard's cursor is, and where a zoom is centred.
  focus() {
    const source = this.view.sources.find(({ number }) => number === this.chosen);
    return this.cursor ?? (source ? this.marked(source) : this.ranges.map(([from, to]) => (from + to) / 2));
  }

  zoomBy(factor) {
    const share = factor ? (this.zoom?.share ?? 1) * factor : 1;
    this.zoom = share < 1 ? { centre: this.focus(), share: Math.max(share, 1 / 256) } : null;
    this.figure.draw();
  }

  // Plotly tells of a box that was dragged: to zoom, or with a `tool`, to outline a region.
  changed(change) {
    if (change.shapes && this.tool) {
      const { x0, x1, y0, y1, path } = change.shapes.at(-1);
      const corners = path ? path.split(/[MLZ]/).filter(Boolean).map((pair) => pair.split(",").map(Number)) : [[x0, y0], [x1, y0], [x1, y1], [x0, y1]];
      this.drawn(corners);
    } else if ("xaxis.range[0]" in change || "yaxis.range[0]" in change) {
      const ranges = ["xaxis", "yaxis"].map((axis) => this.figure.plot.layout[axis].range);
      const span = Math.abs(ranges[0][1] - ranges[0][0]);
      this.zoom = { centre: ranges.map(([from, to]) => (from + to) / 2), share: span / this.area[0] / this.whole };
    } else return;
    setTimeout(() => this.figure.draw());
  }

  // The photo's left, right, bottom and top edge, for the field of view that is entered.
  photoEdges() {
    const { extent, fov } = this.picture.photo;
    const half = (degrees) => Math.tan((degrees * Math.PI) / 360);
    const scale = fov && this.fov.value && this.fov.validity.valid ? half(this.fov.value) / half(fov) : 1;
    return extent.map((edge, i) => {
      const middle = (extent[i] + extent[i ^ 1]) / 2;
      return middle + (edge - middle) * scale;
    });
  }

  photoImage(source) {
    const [x0, x1, y0, y1] = this.photoEdges();
    const box = { x: (x0 + x1) / 2, y: (y0 + y1) / 2, sizex: Math.abs(x1 - x0), sizey: Math.abs(y1 - y0), xanchor: "center", yanchor: "middle" };
    return { source, ...box, xref: "x", yref: "y", sizing: "stretch", layer: "below", opacity: this.photoOpacity.value / 100 };
  }

  save() {
    if (!this.video?.videoWidth) return this.figure.save();
    const still = el("canvas", { width: this.video.videoWidth, height: this.video.videoHeight });
    still.getContext("2d").drawImage(this.video, 0, 0);
    return this.figure.save({ images: [this.photoImage(still.toDataURL("image/jpeg"))] });
  }

  // A playing video takes the place of the photo.
  underlay(video) {
    this.video = video;
    this.figure.element.prepend(el("div", { class: "underlay" }, video));
  }

  placeVideo() {
    const px = (box) => Object.fromEntries(Object.entries(box).map(([name, value]) => [name, `${value}px`]));
    const [x0, x1, y0, y1] = this.photoEdges();
    const [[left, top], [right, bottom]] = [this.pixel([x0, y1]), this.pixel([x1, y0])];
    Object.assign(this.video.parentElement.style, px({ left: this.left, top: MARGIN.t, width: this.area[0], height: this.area[1] }));
    Object.assign(this.video.style, px({ left, top, width: right - left, height: bottom - top }), { opacity: this.photoOpacity.value / 100 });
  }

  cells(width) {
    const { picture: { extent: [x0, x1, y0, y1], photo, colours }, view: { shape: [rows, columns], unit } } = this;
    const top = this.top ?? this.view.top;
    const [dx, dy] = [(x1 - x0) / columns, (y1 - y0) / rows];
    // Over a photo, the colours fade out at the foot of the range.
    const opacity = (index) => (photo ? (this.mapOpacity.value / 100) * Math.min(index / 3, 1) : 1);
    const colorscale = colours.map((colour, index) => [index / (colours.length - 1), `rgba(${colour},${opacity(index)})`]);
    const colorbar = {
      orientation: "h", thickness: 10, outlinewidth: 0, lenmode: "pixels", len: Math.min(width - MARGIN.l - MARGIN.r, 340), y: -48 / this.area[1], yanchor: "top", ypad: 2,
      ticks: "outside", ticklen: 3, tickangle: 0, title: { text: `Level [${plain(unit)}]`, side: "bottom", font: FONT },
    };
    const z = this.levels.map((row) => row.map((level) => Math.max(level, top - this.range)));
    const zsmooth = this.zoom || z.some((row) => row.some(isNaN)) ? false : "fast";
    return { type: "heatmap", z, x0: x0 + dx / 2, dx, y0: y0 + dy / 2, dy, zmin: top - this.range, zmax: top, zsmooth, colorscale, colorbar, hoverinfo: "skip" };
  }

  // The curve of a space with one axis, in place of `cells`.
  profile(width) {
    const [from, to] = this.picture.extent.slice(2 * this.along);
    const [levels, top] = [this.levels.flat(), this.top ?? this.view.top];
    const share = this.zoom?.share ?? 1;
    const centre = this.zoom?.centre[0] ?? (from + to) / 2;
    const ranges = [[-0.5, 0.5].map((side) => centre + side * share * (to - from)), [top - this.range, top + 0.12 * this.range]];
    const area = [width - MARGIN.l - MARGIN.r, 260];
    Object.assign(this, { area, ranges, left: MARGIN.l, whole: (to - from) / area[0] });
    const dx = (to - from) / levels.length;
    return { type: "scatter", mode: "lines", x0: from + dx / 2, dx, y: levels.map((level) => Math.max(level, top - 2 * this.range)), line: { color: PALETTE[0] }, hoverinfo: "skip" };
  }

  describe(width) {
    const { picture, view, along } = this;
    if (along === null) this.fit(width);
    const ground = along === null ? this.cells(width) : this.profile(width);
    const places = view.sources.map((source) => this.marked(source));
    const colour = (source) => (source.number === this.chosen ? (along === null ? "white" : INK) : picture.marker);
    const marker = { symbol: view.sources.map(({ confident }) => (confident ? "diamond-open" : "x-thin-open")), size: 12, color: view.sources.map(colour), line: { width: 2 } };
    const markers = { type: "scatter", mode: "markers", x: places.map((at) => at[0]), y: places.map((at) => at[1]), marker, hoverinfo: "skip" };
    const [regions, sources] = along === null ? [picture.regions, view.sources] : [[], []];
    const shapes = [
      ...regions.map(({ outline }) => ({ type: "path", path: `M${outline.join("L")}Z`, line: { color: "white", width: 1.5, dash: "dash" } })),
      ...sources.filter(({ ends }) => ends).map((source) => ({ type: "path", path: `M${source.ends.join("L")}`, line: { color: colour(source), width: 2.5 } })),
      ...sources.filter(({ radii }) => radii).map(({ at: [x, y], radii: [a, b] }) => ({ type: "circle", x0: x - a, x1: x + a, y0: y - b, y1: y + b, line: { color: picture.marker, width: 1 } })),
    ];
    const ranked = view.sources.toSorted((a, b) => (b.number === this.chosen) - (a.number === this.chosen) || b.level - a.level).slice(0, MOST_LABELS);
    const named = [
      ...ranked.map((source, rank) => ({ at: this.marked(source), text: rank < 3 && source.level !== null ? `${source.number}: ${source.level.toFixed(1)}` : `${source.number}` })),
      ...regions.map(({ name, outline }) => ({ at: outline.reduce((a, b) => (b[1] < a[1] ? b : a)), text: name.length > 24 ? `${name.slice(0, 23)}…` : name })),
    ].map((label) => ({ ...label, pixel: this.pixel(label.at) }));
    const annotations = placeLabels(named.filter(({ pixel }) => pixel.every((value, axis) => value >= 0 && value <= this.area[axis])), places.map((at) => this.pixel(at)), ...this.area).map(
      ({ at: [x, y], text, offset: [ax, ay] }) => ({ x, y, ax, ay, text: plain(text), font: { color: "white", size: 12 }, bgcolor: "rgba(0,0,0,0.62)", borderpad: 1, arrowhead: 0, arrowwidth: 1, arrowcolor: "white", standoff: 7 }),
    );
    const axis = (index, range) => {
      const ticks = picture.ticks[index];
      return { ...AXIS, showgrid: along !== null, range: [...range], title: axisTitle(picture.titles[index]), ...(ticks && { tickvals: ticks.map(([at]) => at), ticktext: ticks.map(([, text]) => text) }) };
    };
    const bottom = along === null ? MARGIN.b : 48;
    const layout = {
      height: this.area[1] + MARGIN.t + bottom,
      margin: { ...MARGIN, l: this.left, r: width - this.left - this.area[0], b: bottom },
      xaxis: { ...axis(along ?? 0, this.ranges[0]), tickangle: 0 },
      yaxis: along === null ? { ...axis(1, this.ranges[1]), scaleanchor: "x" } : { ...AXIS, range: this.ranges[1], fixedrange: true, title: axisTitle(`Level [${view.unit}]`) },
      images: picture.photo?.url && along === null ? [this.photoImage(picture.photo.url)] : [],
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: along !== null || (this.video && picture.photo) ? "rgba(0,0,0,0)" : "#e9edf1",
      newshape: { line: { color: "white", width: 1.5 } },
      ...(this.tool && { dragmode: this.tool }),
      shapes, annotations,
    };
    if (this.video) this.video.parentElement.hidden = !picture.photo || along !== null;
    if (this.video && picture.photo) this.placeVideo();
    return { traces: [ground, markers], layout, name: view.title };
  }
}
