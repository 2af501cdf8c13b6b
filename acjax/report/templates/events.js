// Clicks, knocks and rattles: where on the map, when, and how loud.
class EventView {
  constructor() {
    this.map = new MapView("event-map", { choose: (number) => this.select(number) });
    this.table = new Table("events", (row) => this.select(row + 1));
    this.peaks = curveFigure("peaks", "Events over time", () => this.describe(), (_, index) => this.select(index + 1));
    this.note = caption();
    this.legend = el("div");
    this.sections = [
      section("event-map-section", "Events on the map", this.map.element),
      section("event-section", "Events", controls(this.table.saveButton, this.peaks.saveButton), this.table.element, this.note, this.legend, this.peaks.element),
    ];
  }

  show({ events, picture, views: [all] }) {
    for (const each of this.sections) each.hidden = !events?.markers.length;
    if (!events?.markers.length) return;
    this.events = events;
    this.picture = { ...picture, caption: `${picture.viewpoint}. The colours are the average over the whole time` };
    this.view = { ...all, title: `Events, ${all.title}`, marks: "event", sources: events.markers };
    this.table.show(events.table, "events", events.markers.map(({ number }) => number), signsOf(events.markers));
    this.note.textContent = `Levels are in ${events.unit}, and the exposure is re 1 s. Several hits make a rattle.`;
    this.legend.replaceChildren(terms(events.legend));
    this.select(null);
  }

  select(chosen) {
    this.chosen = chosen;
    this.map.show(this.picture, this.view, chosen);
    this.table.highlight(chosen);
    this.peaks.draw();
  }

  describe() {
    const { markers, unit } = this.events;
    const curve = { name: "Event", colour: PALETTE[0], mode: "markers", x: markers.map(({ time }) => time), y: markers.map(({ peak }) => peak), doubtful: markers.map(({ confident }) => !confident) };
    return {
      name: "Events over time", curves: [curve], cursor: markers[this.chosen - 1]?.time ?? null,
      xaxis: { title: axisTitle("Time [s]") }, yaxis: { title: axisTitle(`Peak [${unit}]`) },
      hover: (time, peak) => `${peak.toFixed(1)} ${unit} at ${time.toFixed(4)} s`,
    };
  }
}
