// What is left to decide. A report of clusters that have their names opens for reading only.

function startProgress() {
  const acceptAll = byId("accept-all", HTMLElement);
  const open = () => positions.filter((position) => !isClosed(position));
  const plain = () => open().filter((position) => nameOf(position) && !concerns(clusters[position]).length);
  acceptAll.addEventListener("click", () => acceptProposals(plain()));
  byId("correct", HTMLElement).addEventListener("click", () => {
    isReading = false;
    tell("edited");
  });

  let isReading = clusters[0].final_name !== null;
  on(["edited"], () => {
    isReading &&= positions.every((position) => isSame(untouched(position), entries[position]));
    document.body.classList.toggle("reading", isReading);
    for (const field of document.querySelectorAll("#rows input")) field.toggleAttribute("readonly", isReading);
    const cells = clusters.reduce((sum, cluster) => sum + cluster.cells, 0);
    const task = isReading ? "All have their names." : whatIsLeft(open().length);
    byId("summary", HTMLElement).textContent = `${counted(cells)} cells in ${clusters.length} clusters. ${task}`;
    byId("open-count", HTMLElement).textContent = `Only the ${open().length} left`;
    acceptAll.textContent = `Accept ${several(plain().length, "unflagged proposal")}`;
    acceptAll.hidden = !plain().length;
  });
}

/** @param {number} openCount */
function whatIsLeft(openCount) {
  if (openCount) return `${openCount} left to name or accept. Then save the names and send them back.`;
  const parted = positions.filter((position) => partedTwins(position).length);
  const doubt = parted.length ? `, but ${labelsOf(parted)} have different names for what looks like one type` : "";
  return `All are decided${doubt}. Save the names and send them back.`;
}
