// Decisions and their history. Each has its own key in the browser's storage, so that two tabs
// cannot overwrite each other's work.

class Decisions {
  #prefix = `sedge-review:${page.project}:`;
  #history = [];
  // Decisions that the storage refused, by key.
  #unsaved = new Map();
  #readable = true;
  #decided = new Set();
  // The identity and label of each stored decision whose event is not on this page.
  strays = [];

  constructor(onChange) {
    this.onChange = onChange;
    this.#read();
    addEventListener("storage", ({ key }) => (key === null || key.startsWith(this.#prefix)) && this.refresh());
    addEventListener("focus", () => this.refresh());
    addEventListener("beforeunload", (leaving) => this.#unsaved.size > 0 && leaving.preventDefault());
  }

  get isSafe() {
    return this.#readable && this.#unsaved.size === 0;
  }

  get events() {
    return [...this.#decided];
  }

  refresh() {
    this.#read();
    this.onChange();
  }

  // Gives each event its label, as one step of the history.
  decide(changes) {
    if (changes.length > 0) this.#history.push(changes.map(([event]) => [event, event.label]));
    this.#write(changes);
  }

  // Returns the first event that it changed.
  undo() {
    const changes = this.#history.pop() ?? [];
    this.#write(changes);
    return changes[0]?.[0];
  }

  #write(changes) {
    for (const [event, label] of changes) {
      this.#apply(identity(event), label);
      this.#unsaved.set(this.#prefix + JSON.stringify(identity(event)), label);
    }
    try {
      for (const [key, label] of this.#unsaved) {
        if (label === undefined) localStorage.removeItem(key);
        else localStorage.setItem(key, JSON.stringify(label));
        this.#unsaved.delete(key);
      }
    } catch {
      // The page warns, and the next decision tries again.
    }
    this.onChange();
  }

  #read() {
    let stored = [];
    try {
      const keys = Object.keys(localStorage).filter((key) => key.startsWith(this.#prefix));
      stored = keys.map((key) => [key, JSON.parse(localStorage.getItem(key))]);
    } catch {
      this.#readable = false;
      return;
    }
    for (const event of this.#decided) event.label = undefined;
    this.#decided.clear();
    this.strays = [];
    for (const [key, label] of new Map([...stored, ...this.#unsaved])) {
      const id = JSON.parse(key.slice(this.#prefix.length));
      if (!this.#apply(id, label)) this.strays.push([id, label]);
    }
  }

  #apply(id, label) {
    const events = findEvents(id);
    for (const event of events) {
      event.label = label;
      if (label === undefined) this.#decided.delete(event);
      else this.#decided.add(event);
    }
    return events.length > 0;
  }
}
