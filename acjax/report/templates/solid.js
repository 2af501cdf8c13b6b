// A mesh or a volume in three dimensions, with the array. It needs WebGL, so it is drawn on demand.
function solidFigure(state) {
  return new Figure("solid", "The map in three dimensions", (width) => {
    const { data: { solid, picture }, view, index, range } = state();
    const xyz = (points) => Object.fromEntries([..."xyz"].map((name, axis) => [name, points.map((point) => point[axis])]));
    const [levels] = unpack(solid.levels[index]);
    const top = solid.levels[index].top;
    const colours = {
      cmin: top - range, cmax: top, colorscale: picture.colours.map((colour, i) => [i / (picture.colours.length - 1), `rgb(${colour})`]),
      colorbar: { thickness: 10, len: 0.7, outlinewidth: 0, title: { text: `At each point [${plain(view.unit)}]`, side: "right" } },
    };
    const shown = [...levels.keys()].filter((i) => levels[i] > top - range);
    const [i, j, k] = [0, 1, 2].map((corner) => solid.triangles.filter((_, n) => n % 3 === corner).map((_, n) => 3 * n + corner));
    const traces = [
      { type: "mesh3d", ...xyz(solid.triangles), i, j, k, color: "#c9ced4", opacity: 0.55, flatshading: true, hoverinfo: "skip" },
      { type: "scatter3d", mode: "markers", ...xyz(shown.map((n) => solid.points[n])), marker: { size: 3.5, color: shown.map((n) => levels[n]), ...colours }, hovertext: shown.map((n) => `${levels[n].toFixed(1)} ${plain(view.unit)}`), hoverinfo: "x+y+z+text" },
      { type: "scatter3d", mode: "markers", ...xyz(solid.mics), marker: { size: 2, color: INK }, hovertext: "Microphone", hoverinfo: "text" },
      {
        type: "scatter3d", mode: "markers+text", ...xyz(view.sources.map(({ position }) => position)), text: view.sources.map(({ number }) => `${number}`), hoverinfo: "x+y+z",
        marker: { size: 5, color: picture.marker, symbol: view.sources.map(({ confident }) => (confident ? "diamond-open" : "x")) },
      },
    ];
    const axes = Object.fromEntries([..."xyz"].map((name) => [`${name}axis`, { title: { text: `${name} [m]` } }]));
    const layout = { height: Math.min(width, 520), margin: { l: 0, r: 0, t: 30, b: 0 }, dragmode: "orbit", uirevision: 1, scene: { aspectmode: "data", camera: { eye: { x: 1.9, y: 1.5, z: -0.9 }, up: { x: 0, y: 1, z: 0 } }, ...axes } };
    return { traces, layout, name: view.title };
  });
}
