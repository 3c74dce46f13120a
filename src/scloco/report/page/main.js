// Starting the page.

/** @param {string} view */
function showView(view) {
  for (const button of document.querySelectorAll("nav button")) {
    const own = button.getAttribute("data-view") ?? "";
    button.ariaPressed = String(own === view);
    byId(own, HTMLElement).hidden = own !== view;
  }
  byId("side", HTMLElement).scrollTop = 0;
  drawGenes();
  drawPair();
}

function drawSummary() {
  const cells = clusters.reduce((sum, cluster) => sum + (cluster.n_cells ?? cluster.cells), 0);
  const names = clusters.map((_, position) => nameOf(position)).filter(Boolean);
  const progress = `${names.length} have a name (${new Set(names).size} different)`;
  const task = "Check or type each name, then save the names and send them back.";
  byId("summary", HTMLElement).textContent =
    `${counted(cells)} cells in ${clusters.length} clusters; ${progress}. ${task}`;
}

function startActions() {
  const picker = byId("sheet", HTMLInputElement);
  byId("save", HTMLElement).addEventListener("click", saveSheet);
  byId("load", HTMLElement).addEventListener("click", () => picker.click());
  picker.addEventListener("change", async () => {
    if (picker.files?.length) await loadSheet(picker.files[0]);
    picker.value = "";
  });
  for (const button of document.querySelectorAll("nav button")) {
    button.addEventListener("click", () => showView(button.getAttribute("data-view") ?? ""));
  }
  // The same report may be open in another tab.
  addEventListener("storage", restoreWork);
  changes.addEventListener("edited", drawSummary);
}

async function start() {
  byId("map-figure", HTMLElement).hidden = !report.embedding;
  if (report.embedding) {
    byId("map-caption", HTMLElement).textContent =
      `The cells in ${report.embedding.name}. Click one to choose its cluster.`;
    startMap(report.embedding.points);
  }
  startList();
  startCluster();
  startGenes();
  startCompare();
  startActions();
  restoreWork();
  choose(0);
  showView("cluster");
  await loadExpression();
  drawGenes();
  drawPair();
  document.body.dataset.ready = "true";
}

start();
