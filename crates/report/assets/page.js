const painters = { table: drawTable, chart: drawChart, matrix: drawMatrix, standings: drawStandings, timeline: drawTimeline };

document.title = page.title;
fill(document.querySelector("main"), {}, [
  html("header", {}, html("h1", {}, page.title), page.notes.map((note) => html("p", {}, note))),
  page.sections.map((section) => painters[section.kind](section)),
]);
