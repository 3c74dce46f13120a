// Starting the page.

function startViews() {
  const tabs = [...document.querySelectorAll("nav button")];
  for (const tab of tabs) tab.addEventListener("click", () => showView(tab.getAttribute("data-view") ?? ""));
  on(["view"], () => {
    for (const tab of tabs) {
      const own = tab.getAttribute("data-view") ?? "";
      tab.ariaPressed = String(own === view);
      byId(own, HTMLElement).hidden = own !== view;
    }
    byId("side", HTMLElement).scrollTop = 0;
  });
  on(["chosen"], () => {
    if (view === "cluster") byId("side", HTMLElement).scrollTop = 0;
  });
}

async function start() {
  await loadExpression();
  if (report.embedding) {
    startColouring(report.embedding);
    startMap(report.embedding);
    startFigure(report.embedding);
  } else {
    document.body.classList.add("no-map");
    byId("cluster", HTMLElement).before(byId("search", HTMLElement));
  }
  const parts = [startViews, startList, startProgress, startNaming, startCluster, startQuery, startGenes, startCompare];
  for (const startPart of [...parts, startSaving, startDownloads]) startPart();
  addEventListener("beforeprint", () => document.getElementById("notices")?.setAttribute("open", ""));
  restoreWork();
  choose(0);
  showView("cluster");
  colourBy("clusters");
  byId("unready", HTMLElement).remove();
  document.body.dataset.ready = "true";
}

start();
