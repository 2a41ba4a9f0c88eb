// The document: a row for each sentence, with its evidence, its scores, and its pin and ban.

const TERMS = ["informativeness", "relevance", "novelty"];
const LONG_ROWS = 200; // Beyond this, only the rows in sight are laid out.

/** `on.point` gets a row's index or null, and `on.mark`, in a live view, "pin" or "ban" and an index. */
function sourcePane(source, on) {
  const rows = source.rows.map(makeRow);
  const list = make(rows.length > LONG_ROWS ? "div.rows.long" : "div.rows", { role: "list" });
  for (const row of rows) list.append(row);
  const legend = make("span.legend");
  const why = make("p.why", { "aria-live": "polite" });
  const element = make("section.source", {}, make("h2", {}, "Source", legend), list, why);
  const [lightMain, lightOthers] = [spotlight("lit"), spotlight("also")];
  const drawn = []; // What each row shows, so that a change touches few.
  let state, current = 0, pointed = null;

  function makeRow({ location, opens }, index) {
    const button = (kind, label) =>
      make(`button.${kind}`, { "data-mark": kind, tabindex: -1, "aria-label": `${label} sentence ${index}` }, label);
    const row = make(
      "div.row",
      { role: "listitem", tabindex: -1, "data-index": index },
      make("span.number", {}, String(index)),
      make("p.text", { dir: "auto" }),
      make("span.bars", { "aria-hidden": true }),
      on.mark && make("span.marks", {}, button("pin", "Pin"), button("ban", "Ban")),
    );
    row.classList.toggle("opens", opens);
    if (location && location !== source.rows[index - 1]?.location) row.dataset.location = location;
    return row;
  }

  /** One row at a time is in the order of Tab. */
  function enter(index) {
    for (const [row, order] of [[rows[current], -1], [rows[index], 0]]) {
      for (const stop of [row, ...row.querySelectorAll("button")]) stop.tabIndex = order;
    }
    current = index;
  }

  const indexOf = (event) => Number(event.target.closest(".row")?.dataset.index ?? NaN);
  const point = (event) => indexOf(event) >= 0 && on.point(indexOf(event));
  list.addEventListener("pointerover", point);
  list.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && on.point(null));
  list.addEventListener("focusin", (event) => indexOf(event) >= 0 && (enter(indexOf(event)), point(event)));
  list.addEventListener("click", (event) => event.target.dataset.mark && on.mark(event.target.dataset.mark, indexOf(event)));
  list.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity }[event.key];
    const mark = on.mark && { p: "pin", b: "ban" }[event.key.toLowerCase()];
    if (step) rows[clamp(current + step, 0, rows.length - 1)].focus();
    if (mark) on.mark(mark, current);
    if (step || mark) event.preventDefault();
  });
  enter(0);

  /** The three terms, or for a model without them its score, from the lowest to the highest. */
  function barValues({ score, ...terms }) {
    if (terms.novelty || !score) return Object.entries(terms);
    const [low, high] = [Math.min, Math.max].map((pick) => score.reduce((a, b) => pick(a, b)));
    return [["score", score.map((value) => (value - low) / (high - low || 1))]];
  }

  function show(next) {
    state = next;
    const bars = barValues(state.scores);
    const marks = Object.fromEntries(["pin", "ban"].map((kind) => [kind, new Set(state.controls?.[kind])]));
    legend.replaceChildren(...bars.map(([name]) => make(`span.key.${name}`, {}, name)));
    rows.forEach((row, index) => {
      const pieces = state.evidence[index];
      const look = JSON.stringify([pieces, marks.pin.has(index), marks.ban.has(index), bars.map(([, x]) => x[index])]);
      if (look === drawn[index]) return;
      drawn[index] = look;
      row.children[1].replaceChildren(...marked(pieces ?? [source.rows[index].text]));
      row.children[2].replaceChildren(...bars.map(([name, values]) => bar(name, values[index])));
      row.classList.toggle("chosen", Boolean(pieces));
      row.classList.toggle("banned", marks.ban.has(index));
      for (const button of row.querySelectorAll("button")) button.ariaPressed = marks[button.dataset.mark].has(index);
    });
    explain(pointed);
  }

  function bar(name, value) {
    const element = make(`i.${name}`);
    element.style.setProperty("--value", value);
    return element;
  }

  function explain(index) {
    pointed = index;
    if (index === null) {
      const keys = on.mark ? "Keys: ↑ ↓ move, P pins, B bans." : "Keys: ↑ ↓ move.";
      return why.replaceChildren(`Point at a sentence to see why it is evidence, or is not. ${keys}`);
    }
    const { score } = state.scores;
    const mark = state.controls?.pin?.includes(index) ? "pinned" : state.controls?.ban?.includes(index) && "banned";
    const rank = score && 1 + score.filter((value) => value > score[index]).length;
    const verdict = mark || (state.evidence[index] ? "evidence" : "not evidence");
    why.replaceChildren(
      make("span", {}, make("b", {}, `Sentence ${index}: ${verdict}`), score && `, score ${score[index].toFixed(2)}, rank ${rank}`),
      ...TERMS.filter((name) => state.scores[name]).map((name) =>
        make(`span.key.${name}`, {}, `${name} ${state.scores[name][index].toFixed(2)}`),
      ),
    );
  }

  return {
    element,
    show,
    focus: (index) => rows[index].focus(),
    /** The first of the `indices` is explained, and with `scroll` brought into view. */
    light(indices, scroll) {
      lightMain(indices.slice(0, 1).map((index) => rows[index]));
      lightOthers(indices.slice(1).map((index) => rows[index]));
      explain(indices[0] ?? null);
      if (scroll && indices.length) reveal(list, rows[indices[0]]);
    },
  };
}
