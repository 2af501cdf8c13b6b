// The page of a saved report. The address holds the band and the source, so that Back, Reload and
// a link all come to the same view.
const data = JSON.parse(document.getElementById("data").textContent);
const results = new Results(document.querySelector("main"));

function addressed() {
  const asked = new URLSearchParams(location.hash.slice(1));
  return [Math.max(data.views.findIndex(({ name }) => name === asked.get("band")), 0), +asked.get("source") || null];
}

results.show(data, ...addressed());
results.changed = () => history.replaceState(null, "", `#${new URLSearchParams({ band: results.view.name, source: results.chosen ?? "" })}`);
addEventListener("hashchange", () => results.select(...addressed()));
