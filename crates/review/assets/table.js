// decisions.tsv, out and in. Cells follow `text_cell` in sedge-labels.

const COLUMNS = ["filename", "onset", "offset", "event_label", "decision"];
const VIDEO_CLIP_NAME = new RegExp(`^-[\\w.-]*\\.(${page.audio_extensions.join("|")})$`, "i");

function needsGuard(text) {
  const bare = text.replace(/^'+/, "");
  return /^[=+\-@\p{White_Space}]/u.test(bare) && !VIDEO_CLIP_NAME.test(bare);
}

function textCell(text) {
  const guarded = needsGuard(text) ? `'${text}` : text;
  return /[\t\n\r"]/.test(guarded) ? `"${guarded.replaceAll('"', '""')}"` : guarded;
}

function cellText(cell) {
  const text = /^".*"$/s.test(cell) ? cell.slice(1, -1).replaceAll('""', '"') : cell;
  return text.startsWith("'") && needsGuard(text) ? text.slice(1) : text;
}

// The table of some pairs of identity and label.
function writeTable(decided) {
  const inOrder = ([a], [b]) => a.map((part, at) => (part > b[at]) - (part < b[at])).find(Boolean) ?? 0;
  const rows = new Map();
  for (const [[name, onset, offset, detected], label] of decided.toSorted(inOrder)) {
    const row = (label) => [textCell(name), onset, offset, textCell(label)].join("\t");
    // Two events may share a span, and the table must not contradict itself: what was heard wins.
    if (label !== detected && !rows.has(row(detected))) rows.set(row(detected), "rejected");
    if (label !== null) rows.set(row(label), "accepted");
  }
  return [COLUMNS, ...rows].map((cells) => `${cells.join("\t")}\n`).join("");
}

function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "text/tab-separated-values" }));
  html("a", { href, download: name }).click();
}

function readRows(text) {
  const lines = [[]];
  for (const [, cell, end] of text.matchAll(/("[^"]*(?:""[^"]*)*"|[^\t\r\n]*)(\t|\r\n?|\n|$)/g)) {
    lines.at(-1).push(cellText(cell));
    if (end !== "\t") lines.push([]);
  }
  const [header = [], ...body] = lines.filter((cells) => cells.some(Boolean));
  const places = COLUMNS.map((name) => header.findIndex((cell) => cell.trim().toLowerCase() === name));
  if (places.includes(-1)) throw new Error(`it needs the tab-separated columns ${COLUMNS.join(", ")}`);
  return body.map((cells, index) => {
    const [name, onset, offset, label, decision] = places.map((place) => cells[place] ?? "");
    const times = [onset, offset].map((time) => Number(time.trim() || NaN));
    const word = decision.trim().toLowerCase();
    if (!times.every(Number.isFinite) || !label || !["accepted", "rejected"].includes(word)) {
      throw new Error(`row ${index + 2} needs two times, a class, and "accepted" or "rejected"`);
    }
    return { span: [name, ...times], label, accepted: word === "accepted" };
  });
}

// The labels that a table gives to this page's events, and how many of its rows fit none.
function readTable(text) {
  const changes = new Map();
  let unmatched = 0;
  for (const rows of Map.groupBy(readRows(text), (row) => JSON.stringify(row.span)).values()) {
    const [rejected, others] = [[], []];
    for (const row of rows) {
      const [event] = findEvents([...row.span, row.label]);
      if (event) changes.set(event, row.accepted ? row.label : null);
      else others.push(row);
      if (event && !row.accepted) rejected.push(event);
    }
    // A class that was accepted where another was rejected is a relabelling.
    for (const row of others) {
      if (row.accepted && rejected.length > 0) changes.set(rejected.shift(), row.label);
      else unmatched += 1;
    }
  }
  return { changes: [...changes], unmatched };
}
