// The keys of the step view, and those that it leaves to the notebook around it.
const WAYS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

// What a key does in the view, if anything. A list keeps its own up and down.
function actionFor(player, { key, shiftKey, ctrlKey, metaKey, altKey, target }) {
  const { cursor, sheets } = player;
  const [down, across] = WAYS[key] ?? [0, 0];
  if (ctrlKey || metaKey || altKey || (down && target.tagName === "SELECT")) return null;
  if (shiftKey) return key in WAYS && (() => player.moveCursor(down, across));
  if (down) return () => player.showBlock(player.shown + down);
  if (across) return () => player.showStep(player.step + across);
  return {
    Home: () => player.showStep(0),
    End: () => player.showStep(Infinity),
    t: () => player.chooseSheet(sheets.indexOf(cursor?.sheet) + 1),
    Enter: target === player.root && cursor && (() => player.choose(cursor.sheet, cursor.position)),
    Escape: player.chain.isOpen && (() => player.closeChain()),
  }[key];
}

// A notebook must get no other keys: its arrows would leave the view, and a slip onto X would cut the cell.
function isNotebookKey({ key, shiftKey, ctrlKey, metaKey, altKey }) {
  return ctrlKey || metaKey || altKey || ["Escape", "Tab"].includes(key) || (shiftKey && key === "Enter");
}

function takeKeys(player) {
  const { root } = player;
  // Jupyter may hear of a key before the view does. It passes over one whose way has this attribute.
  const screen = (event) => {
    const isOurs = Boolean(actionFor(player, event)) || !isNotebookKey(event);
    const screened = root.contains(event.target) ? [root, event.target] : [];
    screened.forEach((each) => each.toggleAttribute("data-lm-suppress-shortcuts", isOurs));
  };
  root.addEventListener("focusin", () => window.addEventListener("keydown", screen, true));
  root.addEventListener("focusout", () => window.removeEventListener("keydown", screen, true));
  root.onkeydown = (event) => {
    const action = actionFor(player, event);
    if (!action) return;
    event.preventDefault();
    event.stopPropagation();
    action();
  };
}
