const boxes = [...document.querySelectorAll(".box")];

function choose(box) {
  document.querySelector(".chosen")?.classList.remove("chosen");
  box.classList.add("chosen");
  document.querySelector("aside").textContent = box.querySelector("title").textContent;
}

function followLink() {
  const box = document.getElementById(location.hash.slice(1));
  if (box) choose(box);
  (box ?? boxes[0])?.scrollIntoView({ block: box ? "center" : "nearest", inline: "center" });
}

for (const box of boxes) {
  for (const type of ["click", "keyup"]) box.addEventListener(type, () => choose(box));
}
document.querySelector("select")?.addEventListener("change", ({ target }) => {
  for (const box of boxes) {
    const partition = box.dataset.partitions.split(" ")[target.selectedIndex];
    box.dataset.partition = partition;
    box.querySelector(".partition").textContent = partition;
  }
});
addEventListener("hashchange", followLink);
if (location.hash || innerWidth > 960) addEventListener("load", followLink);
