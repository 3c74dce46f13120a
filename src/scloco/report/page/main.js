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
}

async function start() {
  await loadExpression();
  if (report.embedding) {
    startColouring(report.embedding);
    startMap(report.embedding);
  } else {
    document.body.classList.add("no-map");
    byId("cluster", HTMLElement).before(byId("search", HTMLElement));
  }
  for (const startPart of [startViews, startList, startNaming, startCluster, startQuery, startGenes, startCompare]) {
    startPart();
  }
  startSaving();
  restoreWork();
  choose(0);
  showView("cluster");
  colourBy("clusters");
  byId("unready", HTMLElement).remove();
  document.body.dataset.ready = "true";
}

start();
