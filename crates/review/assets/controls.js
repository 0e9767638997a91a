// Buttons, and the keys that do the same.

const KEY_SIGNS = { " ": "Space", ArrowLeft: "←", ArrowRight: "→" };

function button(id, text, act, key) {
  const node = html("button", { id, type: "button" }, text, key ? html("kbd", {}, KEY_SIGNS[key] ?? key.toUpperCase()) : null);
  node.addEventListener("click", act);
  return node;
}

// An action's first key is the one on its button.
function bindActions(actions) {
  addEventListener("keydown", (press) => {
    const key = press.key.length === 1 ? press.key.toLowerCase() : press.key;
    const action = actions.find(({ keys }) => keys.includes(key));
    const isShortcut = press.altKey || ((press.ctrlKey || press.metaKey) && key !== "z");
    // Fields keep the arrows that they need. No letter means anything to a number.
    const isForField = press.target.matches?.(/Up|Down/.test(key) ? "select, [type=number]" : "[type=number]") && key.startsWith("Arrow");
    if (!action || isShortcut || isForField || document.querySelector("dialog[open]")) return;
    press.preventDefault();
    // A key that is held down must not decide a row of events unheard.
    if (action.repeats || !press.repeat) action.act();
  });
  return html("div", { class: "actions" }, actions.map(({ name, keys, act }) => button(name.toLowerCase(), name, act, keys[0])));
}
