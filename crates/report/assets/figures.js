// Tables, curves, confusions and standings.

// A larger grid cannot be read, so its pairs are listed.
const MOST_IN_GRID = 40;
const MOST_LISTED = 200;

function drawTable({ title, columns, rows }) {
  const [heading, ...details] = title.split("\n");
  const captions = details.map((line) => html("p", {}, line));
  return html("section", { class: "table" }, html("h2", {}, heading), captions, textGrid(columns, rows));
}

function drawChart({ title, x_label, y_label, x_max, stepped, series, overall }) {
  const x = scale(0, x_max, 52, 520);
  const y = scale(0, 1, 340, 10);
  const figure = canvas(540, 382, title);
  figure.append(xAxis(x, y.to, y.from, x_label), yAxis(y, x.from, x.to, y_label));
  const legend = html("div", { class: "legend" });
  const addCurve = ({ name, points }, colour, kind) => {
    const moves = points.map(([a, b], index) => {
      if (index === 0) return `M${x(a)} ${y(b)}`;
      return stepped ? `H${x(a)}V${y(b)}` : `L${x(a)} ${y(b)}`;
    });
    const d = moves.join("") + (stepped && points.length ? `H${x.to}` : "");
    const curve = svg("path", { class: kind, d, style: `stroke: ${colour}` }, svg("title", {}, name));
    const entry = legendEntry(colour, name);
    const light = (isLit) => {
      figure.classList.toggle("dimmed", isLit);
      curve.classList.toggle("lit", isLit);
    };
    entry.addEventListener("pointerenter", () => light(true));
    entry.addEventListener("pointerleave", () => light(false));
    figure.append(curve);
    legend.append(entry);
  };
  series.forEach((curve, index) => addCurve(curve, PALETTE[index % PALETTE.length], "curve"));
  if (overall) addCurve(overall, "var(--ink)", "curve overall");
  return html("section", { class: "chart" }, html("h2", {}, title), figure, legend);
}

function drawMatrix({ title, caption, names, cells }) {
  const section = html("section", { class: "wide" }, html("h2", {}, title), html("p", {}, caption));
  if (names.length > MOST_IN_GRID) {
    const worst = cells.filter(([row, column]) => row !== column).sort((a, b) => b[2] - a[2]).slice(0, MOST_LISTED);
    const rows = worst.map(([row, column, count]) => [names[row], names[column], count]);
    section.append(html("p", {}, `The ${rows.length} most frequent errors:`), textGrid(["Reference", "Detected", "Count"], rows));
    return section;
  }
  const counts = names.map(() => names.map(() => 0));
  for (const [row, column, count] of cells) counts[row][column] = count;
  const rows = counts.map((line, row) => {
    const total = line.reduce((sum, count) => sum + count, 0) || 1;
    const cell = (count, column) => {
      const colour = row === column ? "var(--reference)" : "var(--detected)";
      const style = `background: color-mix(in srgb, ${colour} ${70 * Math.sqrt(count / total)}%, transparent)`;
      return html("td", { style }, count || "");
    };
    return [names[row], ...line.map(cell)];
  });
  section.classList.add("matrix");
  section.append(grid(["Reference \\ detected", ...names.map((name) => html("span", {}, name))], rows));
  return section;
}

function intervalPanel(systems, { name, values, intervals, ranks }) {
  const order = systems.map((_, system) => system).filter((system) => ranks[system] != null);
  order.sort((a, b) => ranks[a] - ranks[b]);
  const ends = order.flatMap((system) => intervals[system] ?? [values[system]]);
  const [low, high] = ends.length ? [Math.min(...ends), Math.max(...ends)] : [0, 1];
  const margin = (high - low) * 0.06 || 0.01;
  const x = scale(low - margin, high + margin, 190, 520);
  const bottom = 22 * order.length + 4;
  const figure = canvas(540, bottom + 42, `Intervals of ${name}`);
  figure.append(xAxis(x, 0, bottom, name, ticks(x, 5)));
  order.forEach((system, place) => {
    const y = 22 * place + 13;
    const [from, to] = intervals[system] ?? [values[system], values[system]];
    figure.append(
      nameLabel(systems[system], x.from - 8, y + 4),
      svg("line", { class: "whisker", x1: x(from), x2: x(to), y1: y, y2: y }),
      svg("circle", { class: "dot", cx: x(values[system]), cy: y, r: 3.5 }, svg("title", {}, values[system].toFixed(4))),
    );
  });
  return figure;
}

function rankPlot(systems, across, up) {
  const x = scale(0.5, systems.length + 0.5, 52, 452);
  const y = scale(0.5, systems.length + 0.5, 410, 10);
  const figure = canvas(620, 452, `Rank by ${up.name} against rank by ${across.name}`);
  figure.append(
    xAxis(x, y.to, y.from, `Rank by ${across.name}`, ticks(x, 10, 1)),
    yAxis(y, x.from, x.to, `Rank by ${up.name}`, ticks(y, 10, 1)),
    svg("line", { class: "grid", x1: x.from, y1: y.from, x2: x.to, y2: y.to }),
  );
  const namesAt = new Map();
  systems.forEach((name, system) => {
    if (across.ranks[system] == null || up.ranks[system] == null) return;
    const place = `${x(across.ranks[system])} ${y(up.ranks[system])}`;
    namesAt.set(place, [...(namesAt.get(place) ?? []), name]);
  });
  for (const [place, names] of namesAt) {
    const mark = [svg("circle", { class: "dot", r: 4.5 }), nameLabel(names.join(", "), 8, 4, "start")];
    figure.append(svg("g", { transform: `translate(${place})` }, mark));
  }
  return figure;
}

function drawStandings({ systems, metrics }) {
  const names = metrics.map((metric) => metric.name);
  const across = picker("across", names);
  const up = picker("up", names, Math.min(1, names.length - 1));
  const plot = redrawn([across, up], () => rankPlot(systems, metrics[across.selectedIndex], metrics[up.selectedIndex]));
  const panels = html("div", { class: "panels" }, metrics.map((metric) => intervalPanel(systems, metric)));
  const caption = html("p", {}, "Systems on the diagonal have the same rank under both metrics.");
  return [
    html("section", { class: "wide intervals" }, html("h2", {}, "Systems from best to worst, with their intervals"), panels),
    html("section", { class: "wide ranks" }, html("h2", {}, "Rank against rank"), caption, labelled("Across", across), labelled("Up", up), plot),
  ];
}
