// The recordings and their events, and how their figures are worded.

const recordings = page.recordings.map(({ name, seconds, start, events, packs }, index) => {
  // Times are the recorder's own clock, whatever the browser's zone, so they are handled as UTC.
  const [, clock, zone] = start?.match(/^(.*T[\d:.]+)(.*)$/) ?? [];
  const recording = { index, name, seconds, zone, start: start ? Date.parse(`${clock}Z`) / 1000 : NaN };
  // `label` is the decision: undefined for none, null for rejected, else the class that was heard.
  recording.events = events.map(([onset, offset, number, confidence]) => (
    { recording, onset, offset, detected: page.classes[number], confidence, clip: null, label: undefined }
  ));
  for (const pack of packs) {
    pack.events.forEach((event, slot) => (recording.events[event].clip = { file: pack.file, slot }));
  }
  return recording;
});
const allEvents = recordings.flatMap((recording) => recording.events);
const recordingsByName = new Map(recordings.map((recording) => [recording.name, recording]));

// An event's identity, which holds from one build of the page to the next.
function identity({ recording, onset, offset, detected }) {
  return [recording.name, onset, offset, detected];
}

function findEvents([name, onset, offset, detected]) {
  const recording = recordingsByName.get(name);
  if (!recording) return [];
  recording.byOnset ??= Map.groupBy(recording.events, (event) => event.onset);
  return (recording.byOnset.get(onset) ?? []).filter((event) => event.offset === offset && event.detected === detected);
}

function verdict({ label, detected }) {
  if (label === undefined) return "undecided";
  if (label === null) return "rejected";
  return label === detected ? "accepted" : "relabelled";
}

function verdictText(event) {
  return verdict(event) === "relabelled" ? `→ ${event.label}` : verdict(event);
}

const classNumbers = new Map(page.classes.map((name, number) => [name, number]));

function classColour(name) {
  return PALETTE[classNumbers.get(name) % PALETTE.length];
}

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

function positionText(seconds) {
  const tenths = Math.round(seconds * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

function clockText(seconds) {
  return new Date(seconds * 1000).toJSON()?.slice(0, 19).replace("T", " ") ?? "";
}
