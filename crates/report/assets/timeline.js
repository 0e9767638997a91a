// One recording over time: a lane per class for one system, or a lane per system for one class.

const LANE = { height: 66, scores: 36, bar: 6 };

function recordingEnd({ reference, soft, outputs }) {
  const bars = [reference, soft.map(([bar]) => bar), ...outputs.map((output) => output.detections)].flat();
  const ends = [...bars.map((bar) => bar[2]), ...outputs.map((output) => output.edges.at(-1) ?? 0)];
  return ends.reduce((latest, end) => Math.max(latest, end), 1);
}

// The classes that have something to show in a recording.
function activeClasses({ reference, soft, outputs }) {
  const shown = outputs.flatMap((output) => [...output.detections.map((bar) => bar[0]), ...Object.keys(output.scores).map(Number)]);
  const classes = new Set([...reference.map((bar) => bar[0]), ...soft.map(([bar]) => bar[0]), ...shown]);
  return [...classes].sort((a, b) => a - b);
}

function drawLane(file, { name, classNumber, output }, levels, x, top) {
  const y = scale(0, 1, top + LANE.scores, top);
  const within = (time) => x(Math.min(Math.max(time, x.low), x.high));
  const box = (kind, [number, onset, offset], boxTop, height) => {
    if (number !== classNumber || offset < x.low || onset > x.high) return null;
    const width = Math.max(within(offset) - within(onset), 1);
    return svg("rect", { class: kind, x: within(onset), width, y: boxTop, height }, svg("title", {}, `${onset} to ${offset} s`));
  };
  const steps = [...(output.scores[classNumber] ?? "")].map((letter, frame) => {
    const [onset, offset] = [output.edges[frame], output.edges[frame + 1]];
    if (offset < x.low || onset > x.high) return "";
    const height = y(levels.indexOf(letter) / (levels.length - 1));
    return `L${within(onset)} ${height}H${within(offset)}`;
  });
  return svg(
    "g",
    { class: "lane" },
    nameLabel(name, x.from - 10, top + LANE.scores / 2 + 4),
    svg("rect", { class: "band", x: x.from, width: x.to - x.from, y: top, height: LANE.scores }),
    file.soft.map(([bar, value]) => box("soft", bar, y(value), y.from - y(value))),
    file.reference.map((bar) => box("reference", bar, y.from + 2, LANE.bar)),
    output.detections.map((bar) => box("detection", bar, y.from + 4 + LANE.bar, LANE.bar)),
    output.scores[classNumber] ? svg("path", { class: "score", d: steps.join("").replace("L", "M") }) : null,
  );
}

function drawRecording(file, lanes, levels, from, to) {
  if (lanes.length === 0) return html("p", {}, "This recording has no references, scores or detections.");
  const x = scale(from, to > from ? to : Math.max(recordingEnd(file), from + 1), 190, 1160);
  const bottom = LANE.height * lanes.length;
  const figure = canvas(1180, bottom + 42, `Timeline of ${file.name}`);
  figure.append(xAxis(x, 0, bottom, "Seconds", ticks(x, 12)));
  lanes.forEach((lane, index) => figure.append(drawLane(file, lane, levels, x, LANE.height * index + 4)));
  const isPartial = file.outputs.some((output) => output.scores_left_out);
  return html("div", {}, isPartial ? html("p", {}, "The scores of this recording are left out to keep the page small.") : null, figure);
}

function drawTimeline({ classes, systems, levels, files }) {
  const comparesSystems = systems.length > 1;
  const filePicker = picker("file", files.map((file) => file.name));
  const classPicker = picker("class", classes, files[0]?.reference[0]?.[0] ?? 0);
  const from = html("input", { id: "from", type: "number", min: 0, step: "any", placeholder: "start" });
  const to = html("input", { id: "to", type: "number", min: 0, step: "any", placeholder: "end" });
  filePicker.addEventListener("change", () => (from.value = to.value = ""));
  const figure = redrawn([filePicker, classPicker, from, to], () => {
    const file = files[filePicker.selectedIndex];
    const lanes = comparesSystems
      ? systems.map((name, system) => ({ name, classNumber: classPicker.selectedIndex, output: file.outputs[system] }))
      : activeClasses(file).map((classNumber) => ({ name: classes[classNumber], classNumber, output: file.outputs[0] }));
    return drawRecording(file, lanes, levels, Number(from.value), Number(to.value));
  });
  const has = (test) => files.some(test);
  const legend = html(
    "div",
    { class: "legend" },
    has((file) => file.soft.length) ? legendEntry("color-mix(in srgb, var(--reference) 28%, transparent)", "soft reference") : null,
    legendEntry("var(--reference)", "reference"),
    has((file) => file.outputs[0].edges.length) ? legendEntry("var(--score)", "score, from 0 to 1") : null,
    legendEntry("var(--detected)", "detection"),
  );
  const controls = [labelled("File", filePicker), comparesSystems ? labelled("Class", classPicker) : null, labelled("From", from), labelled("To", to)];
  return html("section", { class: "wide timeline" }, html("h2", {}, "Timeline"), controls, legend, figure);
}
