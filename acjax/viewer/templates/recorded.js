// The viewer of a recording: a spectrogram to choose from, above the views of the report.
const QUICK_MS = 700;
const HALF_BAND = { octave: 1 / 2, third: 1 / 6, twelfth: 1 / 24, narrow: 0 };
const form = new Form(() => refresh(), data.duration !== null);
const state = { regions: null, request: null, turn: 0, listened: 0, quick: new Set(), image: null };

const spectrogram = new Figure("spectrogram", "Spectrogram", (width) => {
  const { shape: [rows, columns], extent: [t0, t1, f0, f1], levels, foot } = state.image;
  const [dx, dy] = [(t1 - t0) / columns, (f1 - f0) / rows];
  const colorscale = [[0, "#ffffff"], [0.55, "#8fa9c0"], [1, "#0b1f33"]];
  const cells = { type: "heatmap", z: levels, x0: t0 + dx / 2, dx, y0: f0 + dy / 2, dy, zmin: foot, zmax: 0, zsmooth: "fast", colorscale, showscale: false, hoverinfo: "skip" };
  const { start, stop, bands, band_type } = form.options;
  const frequencies = bands ? bands.split(":") : (results.data?.frequencies ?? [2 ** f0, 2 ** f1]);
  const chosen = {
    type: "rect", x0: +start, x1: +(stop || data.duration), y0: Math.log2(frequencies[0]) - HALF_BAND[band_type], y1: Math.log2(frequencies.at(-1)) + HALF_BAND[band_type],
    line: { color: "#d55e00", width: 2 }, fillcolor: "rgba(213,94,0,0.12)",
  };
  const layout = {
    height: 190, margin: { l: 66, r: 12, t: 4, b: 42 }, title: null, dragmode: "drawrect", newshape: { line: chosen.line }, shapes: [chosen],
    xaxis: { ...AXIS, range: [t0, t1], title: axisTitle("Time [s]") },
    yaxis: { ...AXIS, range: [f0, f1], title: axisTitle("Frequency [Hz]"), ...frequencyTicks(data.form.centres.octave.filter((centre) => centre >= 2 ** f0), 500) },
  };
  return { traces: [cells], layout, name: "Spectrogram" };
});

spectrogram.handlers.plotly_relayout = ({ shapes }) => {
  if (!shapes) return;
  const { x0, x1, y0, y1 } = shapes.at(-1);
  const [t0, t1] = state.image.extent;
  const digits = clamp(Math.ceil(-Math.log10((t1 - t0) / 500)), 0, 9);
  const [start, stop] = [Math.min(x0, x1), Math.max(x0, x1)].map((time) => +Math.max(time, 0).toFixed(digits));
  const { fields } = form;
  [fields.start.value, fields.stop.value] = [start, stop < data.duration ? stop : ""];
  [fields.low.value, fields.high.value] = form.snapped(...[Math.min(y0, y1), Math.max(y0, y1)].map((octave) => Math.round(2 ** octave)));
  setTimeout(refresh);
};

const showTimes = telling(async (start, stop) => {
  const image = await ask("spectrogram", { start, stop });
  const levels = unpack(image);
  const sorted = Float32Array.from(levels.flat()).sort();
  state.image = { ...image, levels, foot: clamp(sorted[Math.floor(sorted.length / 20)], -80, -20) };
  spectrogram.draw();
});

// Unless a choice has been quick before, at whatever time, a rough map of it is shown first.
async function refresh() {
  const turn = ++state.turn;
  const request = { options: form.options, regions: state.regions };
  const { start, stop, ...timeless } = request.options;
  const kind = JSON.stringify([timeless, state.regions]);
  if (state.image) spectrogram.draw();
  main.classList.add("stale");
  main.ariaBusy = true;
  tell("Locating…");
  try {
    if (data.preview && !state.quick.has(kind)) {
      // It may be refused where the method itself is not, as for too large a grid.
      const preview = await ask("analyse", { ...request, preview: true }).catch(() => null);
      if (turn !== state.turn) return;
      if (preview) show(preview, { ...request, preview: true });
      if (preview) tell(`This is a quick conventional map of the middle of your choice, while ${timeless.method} is at work…`);
    }
    const began = performance.now();
    const answer = await ask("analyse", request);
    if (turn !== state.turn) return;
    state.quick[performance.now() - began < QUICK_MS ? "add" : "delete"](kind);
    show(answer, request);
    tell(data.duration ? "Drag a box in the spectrogram to choose a time and bands. Click the map to listen." : "");
  } catch (error) {
    if (turn !== state.turn) return;
    tell(error.message, true);
  }
  main.ariaBusy = false;
}

function show(answer, request) {
  state.request = request;
  main.classList.remove("stale");
  output.hidden = false;
  command.textContent = answer.command;
  saveButtons.forEach((each) => (each.disabled = Boolean(request.preview)));
  drawTools.hidden = Boolean(answer.picture.camera) || answer.picture.only.some((only) => only !== null);
  results.show(answer);
  if (state.image && !request.options.bands) spectrogram.draw();
}

const regionRows = () => state.regions ?? data.regions;

function setRegions(rows) {
  state.regions = rows;
  regionList.replaceChildren(...rows.map(([name]) => button(`${name} ×`, () => removeRegion(name), { "aria-label": `Remove ${name}` })));
}

function removeRegion(name) {
  setRegions(regionRows().filter(([other, shape, ...parts]) => other !== name && !(shape === "join" && parts.includes(name))));
  refresh();
}

function addRegion(corners) {
  const names = regionRows().map(([name]) => name);
  let name = regionName.value.trim();
  for (let count = names.length + 1; !name || names.includes(name); count++) name = `${regionName.value.trim() || "Region"} ${count}`;
  const inside = corners.flatMap((corner) => corner.map((value, axis) => clamp(+value.toPrecision(4), ...results.data.picture.bounds[axis])));
  setRegions([...regionRows(), [name, "polygon", ...inside]]);
  regionName.value = "";
  useTool(null);
  refresh();
}

function useTool(tool) {
  results.map.tool = tool;
  for (const each of tools) each.ariaPressed = each.value === tool;
  setTimeout(() => results.map.figure.draw());
}

const saveReport = telling(async () => download("report.html", await ask("report", state.request)));

function saveCommand() {
  download("command.txt", new Blob([`${results.data.command}\n`], { type: "text/plain" }));
  if (results.data.regionsTable) download(data.regionsFile, new Blob([results.data.regionsTable], { type: "text/csv" }));
}

const output = el("div", { hidden: true });
const results = new Results(output, (number, at) => listen(number, at));
const command = el("pre", { id: "command" });
const regionName = el("input", { type: "text", name: "region-name", placeholder: "its name", "aria-label": "Name of the next region" });
const regionList = controls();
const tools = [["Draw a rectangle", "drawrect"], ["Draw freehand", "drawclosedpath"]].map(([text, value]) =>
  button(text, () => useTool(results.map.tool === value ? null : value), { value, "aria-pressed": "false" }));
const inView = button("Use the view", () => {
  const [[x0, x1], [y0, y1]] = results.map.ranges;
  addRegion([[x0, y0], [x1, y0], [x1, y1], [x0, y1]]);
}, { title: "Make a region of what the map shows after zooming" });
const drawTools = controls("Region", regionName, tools, inView);
results.map.drawn = addRegion;
results.map.readout.after(drawTools, regionList);
results.parts.map.firstChild.hidden = true;
results.parts.sources.before(results.parts.answer);
results.ranking.table.hidden = true; // the table of sources is right below it
output.append(section("command-section", "The command that gives this result", command));
setRegions(data.regions);
state.regions = null;

const player = el("audio", { controls: true, "aria-label": "The sound from the place chosen" });
const playing = el("span");

const listen = telling(async (number, at) => {
  if (!data.duration) return;
  const turn = ++state.listened;
  const what = number ? `source ${number}` : `the place (${at.map((value) => value.toPrecision(3)).join(", ")})`;
  results.players.replaceChildren(el("label", {}, playing, player));
  playing.textContent = `Focusing on ${what}…`;
  const sound = await ask("listen", { ...state.request, source: number, across: at[0], up: at[1] }).finally(() => (playing.textContent = ""));
  if (turn !== state.listened) return;
  URL.revokeObjectURL(player.src);
  player.src = URL.createObjectURL(sound);
  playing.textContent = `The sound of ${what}`;
  // A browser may refuse to start by itself; the player's own button still works.
  player.play().catch(() => {});
});

const saveButtons = [button("Save report", saveReport, { disabled: true }), button("Save command", saveCommand, { disabled: true })];
const zoomTime = button("Zoom to this time", () => showTimes(+form.options.start, +form.options.stop || null));
const wholeTime = button("Whole recording", () => showTimes(null, null));
form.element.lastChild.append(...(data.duration ? [zoomTime, wholeTime] : []), ...saveButtons);
main.append(el("div", { id: "spectrogram-section", hidden: !data.duration }, spectrogram.element), form.element, statusLine, output);
if (data.duration) showTimes(null, null);
refresh();
