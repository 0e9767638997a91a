// Puts the parts together.

const decisions = new Decisions(onDecisions);
const filters = new Filters(applyFilters);
const list = new List(goTo);
const viewer = new Viewer();
const [progress, message] = ["progress", "message"].map((id) => html("p", { id, role: "status" }));
const [warnings, activity, precision] = ["warnings", "activity", "precision"].map((id) => html("section", { id }));

function goTo(place, mayPlay = true) {
  list.moveTo(place);
  viewer.show(list.current, mayPlay).then(() => list.events.slice(list.place + 1, list.place + 2).forEach(loadClip));
  drawProgress();
}

// The queue changes only here, so a decided event stays in reach whatever the filters say.
function applyFilters() {
  const matching = filters.matching();
  list.events = filters.sorted(matching.filter((event) => event.clip));
  activity.replaceChildren(drawActivity(matching));
  goTo(list.events.findIndex((event) => event.label === undefined), false);
}

function drawProgress() {
  const { events, place } = list;
  const left = events.filter((event) => event.label === undefined).length;
  progress.textContent = events.length ? `${place + 1} of ${events.length}, ${left ? `${left} undecided` : "all decided"}` : "";
}

function drawWarnings() {
  const { isSafe, strays } = decisions;
  const exportStrays = button("export-earlier", "Export them", () => download("earlier-decisions.tsv", writeTable(strays)));
  warnings.replaceChildren();
  fill(warnings, {}, [
    isSafe ? null : html("p", { role: "alert" }, "This browser is not saving your decisions. Export them before you close or reload the page."),
    strays.length ? html("p", {}, `Kept apart: ${counted(strays.length, "earlier decision")} on events that these detections lack. `, exportStrays) : null,
  ]);
}

function onDecisions() {
  list.draw();
  viewer.drawHeading();
  drawProgress();
  drawWarnings();
  precision.replaceChildren(drawPrecision(decisions.events));
  if (filters.dependsOnDecisions) activity.replaceChildren(drawActivity(filters.matching()));
}

function decide(label) {
  if (!list.current) return;
  decisions.decide([[list.current, label]]);
  if (label !== undefined && list.place + 1 < list.events.length) goTo(list.place + 1);
}

function relabel() {
  const named = decisions.events.map((event) => event.label).filter(Boolean);
  if (list.current) askForClass([...new Set([...page.classes, ...named])], decide);
}

function undo() {
  const event = decisions.undo();
  if (list.events.includes(event)) goTo(list.events.indexOf(event), false);
  else if (event) message.textContent = `Undone: ${event.detected} at ${positionText(event.onset)} in ${event.recording.name} is ${verdictText(event)} again.`;
}

function exportDecisions() {
  decisions.refresh();
  download("decisions.tsv", writeTable(decisions.events.map((event) => [identity(event), event.label])));
  message.textContent = `Exported ${counted(decisions.events.length, "decision")} as decisions.tsv.`;
}

async function importDecisions(file) {
  try {
    const { changes, unmatched } = readTable(await file.text());
    decisions.decide(changes);
    const rest = unmatched ? `, and left out ${counted(unmatched, "row")} that no event here fits` : "";
    message.textContent = `Imported ${counted(changes.length, "decision")}${rest}.`;
  } catch (error) {
    message.textContent = `Nothing was imported from ${file.name}: ${error.message}.`;
  }
}

function drawHeader() {
  const chooser = html("input", { id: "table", type: "file", accept: ".tsv,.txt", hidden: "" });
  chooser.addEventListener("change", () => importDecisions(chooser.files[0]).then(() => (chooser.value = "")));
  const hours = recordings.reduce((sum, { seconds }) => sum + seconds, 0) / HOUR;
  const shown = allEvents.filter((event) => event.clip).length;
  const isSample = [...Map.groupBy(allEvents, (event) => event.detected).values()].some((events) => events.length > page.limit);
  const summary = [
    `${counted(allEvents.length, "event")} in ${counted(recordings.length, "recording")} (${hours < 1 ? `${+(hours * 60).toPrecision(2)} min` : `${+hours.toFixed(1)} h`}).`,
    isSample ? ` The list is a sample of ${shown.toLocaleString("en")}: at most ${page.limit} per class, spread over confidence and recordings.` : null,
  ];
  const failures = page.recordings.filter(({ failure }) => failure).map(({ failure }) => html("p", {}, failure));
  const failed = html("summary", {}, `Clips are missing for ${counted(failures.length, "recording")} that could not be read`);
  return html(
    "header",
    {},
    html("div", {}, html("h1", {}, page.title), html("p", { id: "summary" }, summary), failures.length ? html("details", {}, failed, failures) : null),
    button("import", "Import", () => chooser.click()),
    button("export", "Export decisions", exportDecisions),
    chooser,
  );
}

const actions = bindActions([
  { name: "Accept", keys: ["a"], act: () => decide(list.current?.detected) },
  { name: "Reject", keys: ["r"], act: () => decide(null) },
  { name: "Relabel", keys: ["l"], act: relabel },
  { name: "Clear", keys: ["c"], act: () => decide(undefined) },
  { name: "Undo", keys: ["u", "z"], act: undo },
  { name: "Play", keys: [" "], act: () => viewer.toggle() },
  { name: "Back", keys: ["ArrowLeft", "ArrowUp", "k"], act: () => goTo(list.place - 1), repeats: true },
  { name: "Next", keys: ["ArrowRight", "ArrowDown", "j"], act: () => goTo(list.place + 1), repeats: true },
]);

document.title = page.title;
fill(document.querySelector("main"), {}, [
  drawHeader(),
  warnings,
  html("div", { class: "bar" }, filters.node, message),
  html("div", { class: "desk" }, html("div", { class: "queue" }, list.node, progress), html("div", { class: "bench" }, viewer.node, actions)),
  activity,
  precision,
]);
applyFilters();
onDecisions();
