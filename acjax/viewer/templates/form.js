// What both pages of the viewer share: requests to the server, and the form with the options.
const data = JSON.parse(document.getElementById("data").textContent);
const main = document.querySelector("main");
const statusLine = el("p", { id: "status", role: "status" });

function tell(text, refused = false) {
  statusLine.textContent = text;
  statusLine.classList.toggle("notice", refused);
}

// The server's answer, as an object or as a file. A refusal is thrown with its reason.
async function ask(action, request = {}) {
  const sent = fetch(action, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(request) });
  const response = await sent.catch(() => Promise.reject(new Error("acjax view has ended. Start it again in the terminal.")));
  const isJson = response.headers.get("Content-Type").startsWith("application/json");
  if (!response.ok) throw new Error(isJson ? (await response.json()).error : "That failed with an error, which the terminal shows.");
  return isJson ? response.json() : response.blob();
}

const telling = (work) => (...values) => work(...values).catch((error) => tell(error.message, true));

// Each field holds an option of `acjax locate`, written as on the command line.
class Form {
  constructor(changed, timed) {
    const { options, methods, bandTypes, surface } = data.form;
    const field = (name, type, value, placeholder) => el("input", { name, type, value, placeholder, step: "any", autocomplete: "off", spellcheck: "false" });
    const choice = (name, choices, value) => el("select", { name, autocomplete: "off" }, choices.map((each) => el("option", { selected: each === value }, each)));
    const [low = "", high = ""] = options.bands.split(":");
    const searches = ["area", "plane", "directions", ...(surface ? ["mesh"] : [])];
    const search = surface ? "mesh" : (searches.find((name) => options[name]) ?? "directions");
    this.places = {
      area: [labelled("Distance [m]", field("distance", "text", options.distance, "1")), labelled("Area [m]", field("area", "text", options.area, "-0.5:0.5,-0.5:0.5"))],
      plane: [labelled("Corner and ends [m]", field("plane", "text", options.plane, "0,1,0:2,1,0:0,1,1"))],
      directions: [labelled("Azimuth, elevation [deg]", field("directions", "text", options.directions, "all, or -90:90,0:60"))],
    };
    const onchange = () => {
      this.showPlaces();
      changed();
    };
    this.element = el("form", { onchange, onsubmit: (event) => event.preventDefault() },
      controls(
        timed ? labelled("Time [s]", field("start", "number", options.start, "start"), " to ", field("stop", "number", options.stop, "end")) : null,
        labelled("Bands [Hz]", field("low", "number", low, "usable"), " to ", field("high", "number", high, "usable")),
        labelled("Width", choice("band_type", bandTypes, options.band_type)),
        labelled("Method", choice("method", methods, options.method)),
      ),
      controls(labelled("Search", choice("search", searches, search)), ...Object.values(this.places).flat()),
    );
    this.fields = this.element.elements;
    this.fields.low.ariaLabel = "Lowest band [Hz]";
    this.fields.high.ariaLabel = "Highest band [Hz]";
    if (timed) [this.fields.start.ariaLabel, this.fields.stop.ariaLabel] = ["Start [s]", "Stop [s]"];
    this.showPlaces();
  }

  showPlaces() {
    for (const [search, labels] of Object.entries(this.places)) for (const label of labels) label.hidden = search !== this.fields.search.value;
  }

  // The centres of the bands from `low` to `high` Hz, or of the nearest band if there is none.
  snapped(low, high) {
    const centres = data.form.centres[this.fields.band_type.value];
    if (!centres || low > high) return [low, high];
    const inside = centres.filter((centre) => centre >= low * 0.99 && centre <= high * 1.01);
    const gap = (centre) => Math.abs(Math.log(centre ** 2 / (low * high)));
    const nearest = centres.reduce((a, b) => (gap(b) < gap(a) ? b : a));
    return [inside[0] ?? nearest, inside.at(-1) ?? nearest];
  }

  get options() {
    const { low, high, search } = this.fields;
    const bands = low.value || high.value ? this.snapped(+(low.value || high.value), +(high.value || low.value)).join(":") : "";
    const named = ["start", "stop", "band_type", "method"].filter((name) => this.fields[name]);
    const places = search.value === "mesh" ? [] : ["distance", "area", "plane", "directions"];
    const text = (name) => [name, this.fields[name].parentElement.hidden ? "" : this.fields[name].value];
    return Object.fromEntries([["bands", bands], ...[...named, ...places].map(text)]);
  }
}
