// Which events are wanted, and in what order.

const byPlace = (a, b) => a.recording.index - b.recording.index || a.onset - b.onset;
const ORDERS = {
  "most confident first": (a, b) => b.confidence - a.confidence,
  "least confident first": (a, b) => a.confidence - b.confidence,
  "by time": (a, b) => isNaN(a.recording.start) - isNaN(b.recording.start) || a.recording.start + a.onset - (b.recording.start + b.onset),
  "by recording": byPlace,
  "by class": (a, b) => classNumbers.get(a.detected) - classNumbers.get(b.detected) || b.confidence - a.confidence,
  "longest first": (a, b) => b.offset - b.onset - (a.offset - a.onset),
};

class Filters {
  #class = picker("class", ["all classes", ...page.classes]);
  #least = html("input", { id: "least", type: "number", min: 0, max: 1, step: 0.05, placeholder: 0 });
  #most = html("input", { id: "most", type: "number", min: 0, max: 1, step: 0.05, placeholder: 1 });
  #verdict = picker("verdict", ["any", "undecided", "accepted", "rejected", "relabelled"]);
  #order = picker("order", Object.keys(ORDERS));

  constructor(onChange) {
    this.node = html(
      "div",
      { class: "filters" },
      labelled("Class", this.#class),
      labelled("Confidence from", this.#least),
      labelled("to", this.#most),
      labelled("Decision", this.#verdict),
      labelled("Order", this.#order),
    );
    this.node.addEventListener("input", onChange);
  }

  get dependsOnDecisions() {
    return this.#verdict.selectedIndex > 0;
  }

  matching() {
    const name = page.classes[this.#class.selectedIndex - 1];
    const [least, most] = [Number(this.#least.value || -Infinity), Number(this.#most.value || Infinity)];
    const wanted = this.dependsOnDecisions && this.#verdict.value;
    return allEvents.filter((event) => (
      (name === undefined || event.detected === name)
      && event.confidence >= least && event.confidence <= most
      && (!wanted || verdict(event) === wanted)
    ));
  }

  sorted(events) {
    const order = ORDERS[this.#order.value];
    return events.toSorted((a, b) => order(a, b) || byPlace(a, b));
  }
}
