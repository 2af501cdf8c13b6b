// The live viewer: the map over the camera's picture. It asks for the next update as soon as it has
// one, so a slow browser skips updates and never falls behind.
const change = telling(async () => {
  await ask("change", { options: form.options });
  tell("");
});
// One change at a time, so that the last one made is the one that holds.
let changing = Promise.resolve();
const form = new Form(() => (changing = changing.then(change)), false);
const map = new MapView("map");
const video = el("video", { autoplay: true, playsinline: true });
const sources = new Table("sources");
const notices = el("div", { id: "notices", class: "notice", role: "alert", hidden: true });
const [legend, notes, pace] = [el("div"), caption(), el("p", { id: "pace", class: "caption" })];
const cameras = el("select", { name: "camera", "aria-label": "Which camera", hidden: true, onchange: () => useCamera(true) });
const cameraButton = button("Camera", () => useCamera(!video.srcObject), { "aria-pressed": "false" });
const pauseButton = button("Pause", () => (pauseButton.ariaPressed = pauseButton.ariaPressed !== "true"), { "aria-pressed": "false" });
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

async function useCamera(on) {
  for (const track of video.srcObject?.getTracks() ?? []) track.stop();
  video.srcObject = null;
  try {
    // A small picture is enough under a map, and leaves the processor to the analysis.
    const wanted = { width: 640, frameRate: 15, ...(cameras.value && { deviceId: { exact: cameras.value } }) };
    if (on) video.srcObject = await navigator.mediaDevices.getUserMedia({ video: wanted });
    const found = (await navigator.mediaDevices.enumerateDevices()).filter(({ kind }) => kind === "videoinput");
    const used = video.srcObject?.getVideoTracks()[0].getSettings().deviceId;
    if (on) cameras.replaceChildren(...found.map(({ label, deviceId }) => new Option(label, deviceId, false, deviceId === used)));
    cameras.hidden = !on || found.length < 2;
  } catch (error) {
    tell(`The map is shown without a camera: ${error.message}.`, true);
  }
  cameraButton.ariaPressed = Boolean(video.srcObject);
}

function camera() {
  if (map.fov.value && map.fov.validity.valid) data.camera.fov = +map.fov.value;
  return video.srcObject && video.videoWidth ? { fov: data.camera.fov, heightPerWidth: video.videoHeight / video.videoWidth } : {};
}

const saveSound = telling(async () => download(`acjax-${new Date().toLocaleString("sv").replace(/\D/g, "-")}.wav`, await ask("recording")));

// Text is replaced only if it differs, so that a screen reader does not repeat it.
function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

const recent = [];

async function show(frame, received) {
  const { view, picture } = frame;
  write(notices, frame.notices.join("\n"));
  notices.hidden = !frame.notices.length;
  main.classList.toggle("stale", frame.stalled);
  if (!view || pauseButton.ariaPressed === "true") return;
  if (picture.photo && !video.srcObject) picture.photo.url = data.photo;
  video.hidden = !video.srcObject;
  await map.show(picture, view);
  sources.show(view.table, `sources ${view.name}`, [], signsOf(view.sources));
  legend.replaceChildren(terms(frame.legend, "legend"));
  write(notes, [...(view.sources.length ? [] : ["No source stands out."]), ...frame.notes].join(" "));
  const now = performance.now();
  recent.push({ now, delay: 1000 * frame.age + now - received });
  while (recent[0].now < now - 3000) recent.shift();
  const delay = recent.reduce((sum, each) => sum + each.delay, 0) / recent.length;
  if (recent.length > 1) write(pace, `${((1000 * (recent.length - 1)) / (now - recent[0].now)).toFixed(0)} updates a second, each drawn ${delay.toFixed(0)} ms after its last sample arrived.`);
  dispatchEvent(new CustomEvent("acjax-frame", { detail: { arrival: received - 1000 * frame.age } }));
}

async function follow() {
  for (let shown = null; ; ) {
    try {
      if (document.hidden) await pause(300);
      else {
        const frame = await ask("frame", { shown, ...camera() });
        shown = frame.number;
        await show(frame, performance.now());
      }
    } catch (error) {
      await show({ notices: [error.message], stalled: true });
      await pause(1000);
    }
  }
}

map.underlay(video);
form.element.lastChild.append(cameraButton, cameras, pauseButton, button(`Save the last ${data.seconds} s`, saveSound));
main.append(form.element, statusLine, el("div", { id: "live", class: "columns" },
  el("section", { id: "map-section" }, map.element),
  el("div", { class: "stack" }, notices, section("source-section", "Sources", sources.element, legend, notes, caption(data.notes.join(" ")), pace)),
));
if (data.camera.wanted) useCamera(true);
follow();
