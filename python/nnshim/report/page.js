const one = (selector) => document.querySelector(selector);
const [canvas, graph, overview, views, search] = [".canvas", ".graph", ".overview", "select", "input"].map(one);
const boxes = [...document.querySelectorAll(".box")];
const { width, height } = graph.viewBox.baseVal;
const PROBLEMS = ["!", "×", "-"]; // the tabs, gravest first
const BLUE = "#0969da";
let zoom = 1;
let found = [];

// Choosing

function choose(box) {
  one(".chosen")?.classList.remove("chosen");
  box.classList.add("chosen");
  one("aside").textContent = box.querySelector("title").textContent;
}

function placeOf(box) {
  const { e, f } = box.transform.baseVal[0].matrix;
  const body = box.querySelector(".body");
  return { x: e, y: f, width: body.width.baseVal.value, height: body.height.baseVal.value };
}

function centre(x, y) {
  canvas.scrollTo(x * zoom - canvas.clientWidth / 2, y * zoom - canvas.clientHeight / 2);
}

function goTo(box) {
  if (!box) return;
  choose(box);
  const place = placeOf(box);
  centre(place.x + place.width / 2, place.y);
}

function goToNext(among, step = 1) {
  const at = boxes.indexOf(one(".chosen"));
  const ordered = step > 0 ? among : [...among].reverse();
  goTo(ordered.find((box) => (boxes.indexOf(box) - at) * step > 0) ?? ordered[0]);
}

function problems() {
  const gravest = PROBLEMS.find((tab) => boxes.some((box) => box.dataset.tab === tab));
  return boxes.filter((box) => box.dataset.tab === gravest);
}

// Views and search

function showView() {
  for (const box of boxes) {
    box.dataset.tab = box.querySelector(".mark").textContent = box.dataset.tabs.split(" ")[views.selectedIndex];
  }
  const isBackends = views.selectedIndex === views.length - 1;
  one("#android-legend").hidden = isBackends;
  one("#backends-legend").hidden = !isBackends;
  one("#next").disabled = !problems().length;
  drawMap();
}

function find() {
  const text = search.value.trim().toLowerCase();
  const matches = /^#\d+$/.test(text)
    ? (box) => box.id === `operator-${text.slice(1)}`
    : (box) => box.querySelector("title").textContent.toLowerCase().includes(text);
  for (const box of found) box.classList.remove("found");
  found = text ? boxes.filter(matches) : [];
  for (const box of found) box.classList.add("found");
  one("output").textContent = text && `${found.length} found`;
  goTo(found[0]);
  drawMap();
}

// Zoom

function zoomTo(wanted, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
  const margin = Math.max(0, canvas.clientWidth - width * zoom) / 2;
  const [left, top] = [(canvas.scrollLeft + x - margin) / zoom, (canvas.scrollTop + y) / zoom];
  zoom = Math.min(Math.max(wanted, 0.02), 3);
  graph.style.width = `${width * zoom}px`;
  graph.style.height = `${height * zoom}px`;
  canvas.scrollTo(left * zoom - x, top * zoom - y);
  drawOverview();
}

// The overview squeezes the whole graph into a strip. Its boxes are drawn once, on `map`, and problems last.

const map = document.createElement("canvas");

function drawMap() {
  overview.width = map.width = overview.clientWidth * devicePixelRatio;
  overview.height = map.height = overview.clientHeight * devicePixelRatio;
  const pen = map.getContext("2d");
  const [across, down] = [map.width / width, map.height / height];
  const paint = (some, colour, least) => {
    pen.fillStyle = colour;
    for (const { x, y, ...size } of some.map(placeOf)) {
      pen.fillRect(x * across, y * down, Math.max(size.width * across, 4), Math.max(size.height * down, least));
    }
  };
  const colourOf = (box) => getComputedStyle(box).getPropertyValue("--edge");
  const fine = boxes.filter((box) => !PROBLEMS.includes(box.dataset.tab));
  const kinds = [...PROBLEMS].reverse().map((tab) => boxes.filter((box) => box.dataset.tab === tab));
  [fine, ...kinds].forEach((some, rank) => some.length && paint(some, colourOf(some[0]), rank < 2 ? 1 : 2));
  paint(found, BLUE, 2);
  drawOverview();
}

function drawOverview() {
  if (!map.width || !map.height) return;
  const pen = overview.getContext("2d");
  const [across, down] = [map.width / (width * zoom), map.height / (height * zoom)];
  const shown = [canvas.scrollLeft * across, canvas.scrollTop * down, canvas.clientWidth * across, canvas.clientHeight * down];
  pen.clearRect(0, 0, map.width, map.height);
  pen.drawImage(map, 0, 0);
  Object.assign(pen, { fillStyle: `${BLUE}20`, strokeStyle: BLUE, lineWidth: 2 });
  pen.fillRect(...shown);
  pen.strokeRect(...shown);
}

// Events

for (const box of boxes) {
  for (const type of ["click", "keyup"]) box.addEventListener(type, () => choose(box));
}
views.addEventListener("change", showView);
search.addEventListener("input", find);
search.addEventListener("keydown", ({ key, shiftKey }) => key === "Enter" && goToNext(found, shiftKey ? -1 : 1));
one("#next").addEventListener("click", () => goToNext(problems()));
one("#in").addEventListener("click", () => zoomTo(zoom * 1.4));
one("#out").addEventListener("click", () => zoomTo(zoom / 1.4));
one("#fit").addEventListener("click", () => zoomTo(Math.min(canvas.clientWidth / width, 1)));
canvas.addEventListener("scroll", drawOverview);
canvas.addEventListener("wheel", (event) => {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  const { left, top } = canvas.getBoundingClientRect();
  zoomTo(zoom * 2 ** (-event.deltaY / 300), event.clientX - left, event.clientY - top);
});
canvas.addEventListener("mousemove", ({ buttons, movementX, movementY, target }) => {
  if (buttons === 1 && target !== canvas) canvas.scrollBy(-movementX, -movementY);
});
for (const type of ["pointerdown", "pointermove"]) {
  overview.addEventListener(type, ({ buttons, offsetX, offsetY }) => {
    if (buttons === 1) centre((offsetX / overview.clientWidth) * width, (offsetY / overview.clientHeight) * height);
  });
}
const linked = () => boxes.find((box) => `#${box.id}` === location.hash);
addEventListener("hashchange", () => goTo(linked()));
addEventListener("resize", drawMap);

showView();
const first = linked() ?? problems()[0];
if (first) goTo(first);
else if (boxes.length) centre(placeOf(boxes[0]).x, 0);
