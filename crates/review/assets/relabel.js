// The dialog in which to choose another class, or name a new one.

function askForClass(known, onChoice) {
  const input = html("input", { id: "new-class", placeholder: "Search, or name a new class", autocomplete: "off" });
  const choices = html("select", { size: 8, "aria-label": "Classes" });
  const hint = html("p", {}, "↑ ↓ to choose, Enter to relabel, Esc to cancel");
  const dialog = html("dialog", { closedby: "any" }, html("h2", {}, "Relabel as"), input, choices, hint);
  let names = [];
  const offer = () => {
    const typed = input.value.trim();
    const place = (name) => name.toLowerCase().indexOf(typed.toLowerCase());
    const isExact = (name) => name.toLowerCase() === typed.toLowerCase();
    names = known.filter((name) => place(name) >= 0).sort((a, b) => isExact(b) - isExact(a) || place(a) - place(b));
    if (typed && !known.includes(typed)) names.push(typed);
    choices.replaceChildren(...names.map((name) => html("option", {}, known.includes(name) ? name : `New class: ${name}`)));
    choices.selectedIndex = 0;
  };
  const choose = () => {
    if (choices.selectedIndex < 0) return;
    dialog.close();
    onChoice(names[choices.selectedIndex]);
  };
  input.addEventListener("input", offer);
  choices.addEventListener("click", ({ target }) => target.matches("option") && choose());
  dialog.addEventListener("keydown", (press) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[press.key];
    if (press.isComposing || !(step || press.key === "Enter")) return;
    press.preventDefault();
    if (step) choices.selectedIndex = (choices.selectedIndex + step + names.length) % names.length;
    else choose();
  });
  dialog.addEventListener("close", () => dialog.remove());
  offer();
  document.body.append(dialog);
  dialog.showModal();
}
