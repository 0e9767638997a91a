// When the events happen, as bars stacked by class.

const [HOUR, DAY] = [3600, 86400];
const MOST_BARS = 120;
const DURATIONS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, HOUR, 2 * HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 2 * DAY, 7 * DAY, 14 * DAY, 28 * DAY];

function roundDuration(least) {
  return DURATIONS.find((duration) => duration >= least) ?? Math.ceil(least / DAY) * DAY;
}

function durationText(seconds) {
  const [unit, name] = [[DAY, "day"], [HOUR, "hour"], [60, "minute"], [1, "second"]].find(([unit]) => seconds >= unit);
  return seconds === unit ? name : counted(seconds / unit, name);
}

function multiples(step, low, high) {
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step);
}

// Counts each event at `place(event)`, in bars of `step` between `low` and `high`.
function histogram(events, { title, label, width, low, high, step, place, marks, text, barName = text }) {
  const first = Math.floor(low / step);
  const bars = Array.from({ length: Math.max(Math.ceil(high / step) - first, 1) }, () => page.classes.map(() => 0));
  for (const event of events) {
    bars[Math.min(Math.floor(place(event) / step) - first, bars.length - 1)][classNumbers.get(event.detected)] += 1;
  }
  const tallest = Math.max(1, ...bars.map((counts) => counts.reduce((sum, count) => sum + count, 0)));
  const x = scale(first * step, (first + bars.length) * step, 62, width - 24);
  const y = scale(0, tallest, 160, 8);
  const stacks = bars.map((counts, bar) => {
    const from = (first + bar) * step;
    let total = 0;
    return counts.map((count, number) => {
      if (count === 0) return null;
      total += count;
      const box = { x: x(from), width: (x(from + step) - x(from)) * 0.9, y: y(total), height: y(0) - y(count) };
      const tip = svg("title", {}, `${barName(from)}: ${count} × ${page.classes[number]}`);
      return svg("rect", { ...box, fill: classColour(page.classes[number]) }, tip);
    });
  });
  const axes = [xAxis(x, y.from, y.from + 4, label, marks(x), text), yAxis(y, x.from, x.to, "", ticks(y, 4, 1))];
  return html("figure", {}, html("h2", {}, title), fill(canvas(width, 202, title), {}, [axes, stacks]));
}

function chartsByClock(dated) {
  const low = dated.reduce((least, { start }) => Math.min(least, start), Infinity);
  const high = dated.reduce((most, { start, seconds }) => Math.max(most, start + seconds), low + 1);
  const [step, markStep] = [MOST_BARS, 6].map((count) => roundDuration((high - low) / count));
  const zones = [...new Set(dated.map(({ zone }) => zone.replace("Z", "UTC") || "the recorder's clock"))].join(", ");
  const place = (event) => event.recording.start + event.onset;
  return [
    {
      title: `Events per ${durationText(step)}`, label: `Time (${zones})`, width: 760, low, high, step, place,
      marks: (x) => multiples(markStep, x.low, x.high),
      text: (time) => clockText(time).slice(...(markStep >= DAY ? [0, 10] : markStep >= 60 ? [5, 16] : [11])),
      barName: clockText,
    },
    {
      title: "Events by hour of day", label: `Hour (${zones})`, width: 440, low: 0, high: 24, step: 1,
      place: (event) => (((place(event) / HOUR) % 24) + 24) % 24,
      marks: () => multiples(3, 0, 24),
      text: String,
      barName: (hour) => `${hour}:00`,
    },
  ];
}

function chartsByPlace(undated) {
  const numbers = new Map(undated.map((recording, number) => [recording, number]));
  const group = Math.ceil(undated.length / MOST_BARS);
  const longest = undated.reduce((most, { seconds }) => Math.max(most, seconds), 1);
  const step = roundDuration(longest / 60);
  return [
    {
      title: `Events per ${group === 1 ? "recording" : counted(group, "recording")}`, label: "Recordings in order (point at a bar for its name)",
      width: 760, low: 0, high: undated.length, step: group,
      place: (event) => numbers.get(event.recording),
      marks: (x) => ticks(x, 8, 1),
      text: String,
      barName: (number) => undated[number].name + (group === 1 ? "" : " and on"),
    },
    {
      title: "Events by position in the recording", label: "Minutes and seconds", width: 440, low: 0, high: longest, step,
      place: (event) => event.onset,
      marks: (x) => multiples(roundDuration(longest / 6), x.low, x.high),
      text: (seconds) => positionText(seconds).slice(0, -2),
    },
  ];
}

function drawActivity(events) {
  const isDated = (recording) => !isNaN(recording.start);
  const eventsByKind = Map.groupBy(events, (event) => isDated(event.recording));
  const kinds = Map.groupBy(recordings, isDated);
  const parts = [...kinds].map(([dated, members]) => [
    kinds.size > 1 ? html("p", {}, `${counted(members.length, "recording")} ${dated ? "with" : "without"} a start time:`) : null,
    html("div", { class: "charts" }, (dated ? chartsByClock : chartsByPlace)(members).map((chart) => histogram(eventsByKind.get(dated) ?? [], chart))),
  ]);
  const present = new Set(events.map((event) => event.detected));
  const legend = page.classes.filter((name) => present.has(name)).map((name) => legendEntry(classColour(name), name));
  const caption = html("p", { id: "matching" }, `${counted(events.length, "event")} within the filters, with or without a clip.`);
  return html("div", {}, parts, html("div", { class: "legend" }, legend), caption);
}
