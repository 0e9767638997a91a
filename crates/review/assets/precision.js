// The share of decided events that were accepted, by class and confidence.

const FIFTHS = [0, 1, 2, 3, 4];

function drawPrecision(decided) {
  if (decided.length === 0) return html("div");
  const share = (events = []) => {
    const right = events.filter((event) => verdict(event) === "accepted").length;
    return events.length ? `${Math.round((100 * right) / events.length)}% of ${events.length}` : "";
  };
  const byClass = Map.groupBy(decided, (event) => event.detected);
  const rows = page.classes.filter((name) => byClass.has(name)).map((name) => {
    const scored = byClass.get(name).filter((event) => event.confidence !== null);
    const byFifth = Map.groupBy(scored, (event) => Math.min(Math.floor(event.confidence * 5), 4));
    return [name, share(byClass.get(name)), ...FIFTHS.map((fifth) => share(byFifth.get(fifth)))];
  });
  const columns = ["Class", "All", ...FIFTHS.map((fifth) => `${fifth / 5} to ${(fifth + 1) / 5}`)];
  return html("div", {}, html("h2", {}, "Precision so far, by confidence"), textGrid(columns, rows));
}
