// Curves over frequency or time, and the array.

// A figure of curves, whose key lies under it. `describe` gives what it shows at the moment:
// { name, curves: [{ name, key, colour, x, y, doubtful, spread, floor, mode }], xaxis, yaxis, cursor, chosen }.
function curveFigure(id, label, describe, choose = null) {
  const figure = new Figure(id, label, (width) => {
    const { name, curves, xaxis, yaxis, cursor = null, chosen = null, hover } = describe(width);
    const faded = curves.some(({ key }) => key === chosen);
    const traces = curves.flatMap(({ name, key, colour, x, y, doubtful, spread, floor, mode = "lines+markers" }) => [
      {
        type: "scatter", mode, name: plain(name.length > 40 ? `${name.slice(0, 39)}…` : name), meta: key, x, y, opacity: faded && key !== chosen ? 0.25 : 1,
        line: { color: colour, width: key === chosen ? 3 : 1.6 },
        marker: { size: x.length > 40 ? 4 : 7, color: y.map((_, i) => (doubtful?.[i] ? "white" : colour)), line: { color: colour, width: 1.4 } },
        ...(spread && { error_y: { array: spread, thickness: 1, width: 2, color: colour } }),
        hoverinfo: "text", hovertext: y.map((value, i) => (value === null ? "" : plain(`${name}: ${hover(x[i], value)}`))),
      },
      ...(floor ? [{ type: "scatter", mode: "lines+markers", meta: key, x, y: floor, opacity: 0.6, line: { color: colour, width: 1, dash: "dot" }, marker: { symbol: "triangle-down-open", size: 6, color: colour }, showlegend: false, hoverinfo: "skip" }] : []),
    ]);
    const widest = 60 + 7 * Math.max(...traces.map(({ name }) => name?.length ?? 0), 0);
    const keyHeight = Math.min(20 * Math.ceil(curves.length / Math.max(Math.floor((width - 20) / widest), 1)), 160) + 10;
    const line = { type: "line", x0: cursor, x1: cursor, yref: "paper", y0: 0, y1: 1, layer: "below", line: { color: "#f3d98b", width: 8 } };
    const layout = {
      height: 320 + keyHeight, margin: { l: 66, r: 18, t: 30, b: 50 + keyHeight, autoexpand: false }, dragmode: false, hovermode: "closest",
      xaxis: { ...AXIS, ...xaxis }, yaxis: { ...AXIS, ...yaxis }, shapes: cursor === null ? [] : [line],
      showlegend: true, legend: { orientation: "h", y: -48 / 240, yanchor: "top", x: 0, maxheight: keyHeight, font: { size: 12 } },
    };
    return { traces, layout, name };
  });
  if (choose) figure.handlers.plotly_click = ({ points: [point] }) => choose(point.data.meta, point.pointNumber, point.x);
  return figure;
}

// What `curveFigure` needs for spectra, with the band of index `band` marked.
function spectra(name, curves, frequencies, unit, width, band = -1, chosen = null) {
  const x = frequencies.map(Math.log2);
  const levels = curves.slice(0, 30).flatMap((curve) => curve.levels).filter((level) => level !== null);
  const margin = (x.at(-1) - x[0]) / 25 || 0.5;
  return {
    name, chosen, cursor: x[band] ?? null,
    curves: curves.map((curve, index) => ({ colour: colourOf(index), ...curve, x, y: curve.levels })),
    xaxis: { title: axisTitle("Frequency [Hz]"), range: [x[0] - margin, x.at(-1) + margin], ...frequencyTicks(frequencies, width - 100) },
    // Wide bars and low floors must not squeeze the levels themselves.
    yaxis: { title: axisTitle(`Level [${unit}]`), ...(levels.length && { autorangeoptions: { clipmin: Math.min(...levels) - 15, clipmax: Math.max(...levels) + 6 } }) },
    hover: (octave, level) => `${level.toFixed(1)} ${unit} at ${+(2 ** octave).toPrecision(6)} Hz`,
  };
}

function arrayFigure(data) {
  return new Figure("array", "Microphones by channel", (width) => {
    const { mics, titles } = data().array;
    const color = mics.map(({ fault }) => (fault ? "#c62828" : PALETTE[0]));
    const text = mics.map(({ channel, fault }) => (fault ? `${channel} ${fault}` : `${channel}`));
    const trace = {
      type: "scatter", mode: "markers+text", x: mics.map(({ at }) => at[0]), y: mics.map(({ at }) => at[1]), hoverinfo: "text+x+y", hovertext: text,
      text: text.map((each, i) => (mics.length <= 128 || mics[i].fault ? each : "")), textposition: "top right", textfont: { size: mics.length > 32 ? 9 : 12, color }, cliponaxis: false,
      marker: { size: 6, color, symbol: mics.map(({ fault }) => (fault ? "x" : "circle")) },
    };
    const layout = {
      height: Math.min(width, 460), margin: { l: 58, r: 18, t: 30, b: 48 }, dragmode: false,
      xaxis: { ...AXIS, title: axisTitle(titles[0]) }, yaxis: { ...AXIS, title: axisTitle(titles[1]), scaleanchor: "x" },
    };
    return { traces: [trace], layout, name: "Microphones by channel" };
  });
}
