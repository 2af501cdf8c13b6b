// A recording over time: the map of each moment, and the track of each source.
class TimeView {
  constructor() {
    this.map = new MapView("moment", { choose: (number) => this.select(this.index, number) });
    this.slider = slider("time", 0, 0, 0, (event) => this.select(+event.target.value));
    this.clock = el("output");
    this.play = button("Play", () => this.toggle());
    this.quantity = el("select", { name: "quantity", autocomplete: "off", onchange: () => this.tracks.draw() });
    this.tracks = curveFigure("tracks", "Tracks", () => this.describe(), (number, _, time) => this.seek(time, number));
    const save = button("Save CSV", () => this.save(), { "aria-label": "Save CSV: tracks" });
    this.sections = [
      section("time-map", "Over time", controls(this.play, labelled("Time", this.slider, " ", this.clock)), this.map.element),
      section("time-tracks", "Tracks", controls(labelled("Show", this.quantity), this.tracks.saveButton, save), this.tracks.element,
        caption("The ten loudest tracks at most. Their numbers are not those of the sources above. Click a point to see its moment.")),
    ];
  }

  show({ timeline, picture }) {
    Object.assign(this, { timeline, picture });
    for (const each of this.sections) each.hidden = !timeline;
    if (!timeline) return;
    this.slider.max = timeline.frames.length - 1;
    this.quantity.replaceChildren(...timeline.titles.map((title) => new Option(title)));
    this.select(timeline.loudest, null);
  }

  select(index, chosen = this.chosen) {
    Object.assign(this, { index, chosen });
    const frame = this.timeline.frames[index];
    this.slider.value = index;
    this.clock.textContent = this.slider.ariaValueText = `${frame.time.toFixed(3)} s`;
    this.map.show(this.picture, frame, chosen);
    this.tracks.draw();
  }

  seek(time, chosen = this.chosen) {
    const gaps = this.timeline.frames.map((frame) => Math.abs(frame.time - time));
    this.select(gaps.indexOf(Math.min(...gaps)), chosen);
  }

  toggle() {
    const count = this.timeline.frames.length;
    this.timer = this.timer ? clearInterval(this.timer) : setInterval(() => this.select((this.index + 1) % count), 150);
    this.play.textContent = this.timer ? "Pause" : "Play";
  }

  describe() {
    const { tracks, titles, frames } = this.timeline;
    const column = this.quantity.selectedIndex;
    return {
      name: `Tracks, ${titles[column]}`, chosen: this.chosen, cursor: frames[this.index].time,
      curves: tracks.map(({ number, times, values }, index) => ({ name: `Track ${number}`, key: number, colour: colourOf(index), x: times, y: values[column] })),
      xaxis: { title: axisTitle("Time [s]") }, yaxis: { title: axisTitle(titles[column]) },
      hover: (time, value) => `${value} at ${time} s`,
    };
  }

  save() {
    const { tracks, titles } = this.timeline;
    const rows = tracks.flatMap(({ number, times, values }) => times.map((time, i) => [number, time, ...values.map((column) => column[i])]));
    saveCsv("tracks", [["Track", "Time [s]", ...titles], ...rows.filter((row) => row[2] !== null)]);
  }
}
