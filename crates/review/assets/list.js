// The queue of events. Only the rows in view exist, so its length costs nothing.

const ROW_HEIGHT = 46;

class List {
  events = [];
  place = 0;
  #rows = html("div");
  node = html("div", { class: "list", role: "listbox", "aria-label": "Events" }, this.#rows);

  constructor(onPick) {
    this.onPick = onPick;
    this.node.addEventListener("scroll", () => this.draw());
    addEventListener("resize", () => this.draw());
  }

  get current() {
    return this.events[this.place];
  }

  moveTo(place) {
    this.place = Math.max(0, Math.min(place, this.events.length - 1));
    this.#rows.style.height = `${this.events.length * ROW_HEIGHT}px`;
    // The rows on either side stay in view.
    const [lowest, highest] = [(this.place + 2) * ROW_HEIGHT - this.node.clientHeight, (this.place - 1) * ROW_HEIGHT];
    this.node.scrollTop = Math.min(Math.max(this.node.scrollTop, lowest), highest);
    this.draw();
  }

  draw() {
    const first = Math.floor(this.node.scrollTop / ROW_HEIGHT);
    const inView = this.events.slice(first, first + Math.ceil(this.node.clientHeight / ROW_HEIGHT) + 1);
    this.#rows.replaceChildren(...inView.map((event, index) => this.#row(event, first + index)));
  }

  #row(event, place) {
    const style = `top: ${place * ROW_HEIGHT}px; height: ${ROW_HEIGHT}px`;
    const row = html(
      "div",
      { class: `row ${verdict(event)}`, role: "option", "aria-selected": place === this.place, style, title: event.recording.name },
      html("b", {}, event.detected),
      html("span", { class: "verdict" }, event.label === undefined ? "" : verdictText(event)),
      html("span", {}, event.confidence?.toFixed(2)),
      html("small", {}, `${positionText(event.onset)} in ${event.recording.name}`),
    );
    // Not "click": the rows are replaced when the window gets the focus, between press and release.
    row.addEventListener("mousedown", () => this.onPick(place));
    return row;
  }
}
