"use strict";
// The page reads whole without this. It only hides, reveals and reorders, and never writes a name as markup.
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const finder = document.getElementById("finder");

function showOutput(output) {
  const button = document.querySelector(`.switch input[value="${output}"]`);
  button.checked = true;
  const bar = button.closest(".switch");
  bar.scrollLeft += button.getBoundingClientRect().left - bar.getBoundingClientRect().left - bar.clientWidth / 2;
  for (const view of all("[data-output]")) view.classList.toggle("off", !view.dataset.output.split(" ").includes(output));
}

function switchInPlace(output) {
  const held = all("h2, h3").findLast((own) => own.offsetParent && own.getBoundingClientRect().top < 0.6 * innerHeight);
  const before = held?.getBoundingClientRect().top;
  showOutput(output);
  if (held) scrollBy(0, held.getBoundingClientRect().top - before);
}

function findFeatures() {
  const plain = (text) => text.toLowerCase().replaceAll("_", " ").trim();
  let found = 0;
  for (const link of all(".index a")) {
    const matches = plain(link.textContent).includes(plain(finder.value));
    for (const element of [link, document.querySelector(link.hash)]) element.classList.toggle("off", !matches);
    found += matches;
  }
  const status = found ? `${found} found` : "None that is drawn has that name. The tables hold every feature.";
  document.getElementById("found").textContent = finder.value ? status : "";
}

function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  const view = target?.closest("[data-output]");
  if (view) showOutput(view.dataset.output);
  if (target?.closest(".off")) {
    finder.value = "";
    findFeatures();
  }
  return target;
}

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const numeric = heading.classList.contains("number");
  const current = heading.getAttribute("aria-sort");
  const descending = current ? current === "ascending" : numeric;
  const order = (first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
    if (!numeric) return (descending ? -1 : 1) * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
    const [x, y] = [a, b].map((cell) => Number(cell.dataset.value));
    return isNaN(x) - isNaN(y) || (descending ? y - x : x - y);
  };
  body.append(...[...body.rows].sort(order));
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
}

for (const heading of all(".sortable thead th")) {
  const button = document.createElement("button");
  button.append(...heading.childNodes);
  button.addEventListener("click", () => sortBy(heading));
  heading.append(button);
}
for (const button of all(".switch input")) {
  button.addEventListener("change", () => switchInPlace(button.value));
  if (button.checked) showOutput(button.value);
}
finder.addEventListener("input", findFeatures);
finder.addEventListener("keydown", (event) => event.key === "Enter" && all(".index a:not(.off)")[0]?.click());
// A click comes before the browser scrolls, and comes even if the address stays the same.
addEventListener("click", (event) => reveal(event.target.closest("a")?.hash ?? ""));
addEventListener("hashchange", () => reveal(location.hash)?.scrollIntoView());
document.documentElement.classList.add("live");
reveal(location.hash)?.scrollIntoView();
