// The searchable list. It draws a page of rows at a time, and users' words only ever as text.
(() => {
  const byId = (id) => document.getElementById(id);
  if (!byId("records")) return;
  const FIRST_PAGE = 15;
  const NEXT_PAGE = 100;
  const MOST_PHRASES = 30;
  const records = JSON.parse(byId("records").textContent);
  const grouped = (number) => number.toLocaleString("en");
  const folded = (text) => text.normalize("NFKC").toLowerCase();
  let matches = [];

  function wordsOf(record) {
    const { kind, title, about, state, command, facts, evidence, approval, phrases } = record;
    const name = command.replace("vaultbrain why ", "");
    const parts = [kind, title, about, state, name, Object.values(facts), evidence, approval, phrases];
    return folded(parts.flat().join("\n"));
  }

  const terms = () => folded(byId("search").value).split(/\s+/).filter(Boolean);
  const copyOf = (id) => byId(id).content.firstElementChild.cloneNode(true);
  const element = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
  const items = (texts) => texts.map((text) => element("li", text));

  function filled(id, slots) {
    const copy = copyOf(id);
    for (const [name, content] of Object.entries(slots)) {
      copy.querySelector(`[data-slot="${name}"]`).append(...[content].flat());
    }
    return copy;
  }

  function timeline(history) {
    if (!history.length) return [];
    const [start, end] = [history[0], history.at(-1)].map(([day]) => Date.parse(day));
    const x = (day) => (end > start ? (100 * (Date.parse(day) - start)) / (end - start) : 100);
    const points = history.map(([day, value]) => `${x(day)},${100 - 100 * value}`).join(" ");
    const chart = copyOf("timeline");
    chart.querySelector(".line").setAttribute("points", points);
    chart.querySelector(".area").setAttribute("points", `${x(history[0][0])},100 ${points} 100,100`);
    chart.querySelector(".dot").setAttribute("cy", `${100 - 100 * history.at(-1)[1]}%`);
    return chart;
  }

  function spanOf({ history, confidence }) {
    if (!history.length) return "An assertion has none: it is certified, or it is not.";
    const [day, first] = history[0];
    const now = `${confidence} on ${history.at(-1)[0]}`;
    const then = (Math.floor(first * 100 + 1e-6) / 100).toFixed(2);
    return history.length > 1 ? `From ${then} on ${day} to ${now}` : now;
  }

  // Those that the search found come first, so that it is plain why the row matched.
  function phrasesOf({ phrases }) {
    const sought = terms();
    const found = phrases.filter((phrase) => sought.some((term) => folded(phrase).includes(term)));
    const shown = [...new Set([...found, ...phrases])].slice(0, MOST_PHRASES);
    const others = phrases.length - shown.length;
    return items(others ? [...shown, `and ${grouped(others)} more`] : shown);
  }

  function detail(record) {
    const facts = Object.entries(record.facts).filter(([, value]) => value);
    return filled("detail", {
      history: timeline(record.history),
      span: spanOf(record),
      evidence: items(record.evidence),
      approval: items(record.approval.length ? record.approval : ["Never proposed."]),
      facts: facts.flatMap(([name, value]) => [element("dt", name), element("dd", value)]),
      phrases: phrasesOf(record),
      command: record.command,
    });
  }

  function row(record) {
    const made = filled("row", {
      title: record.title,
      about: `${record.kind} · ${record.about}`,
      spark: timeline(record.history),
      confidence: record.confidence ?? "",
      state: record.state,
    });
    made.querySelector(".badge").classList.add(record.tone);
    made.addEventListener("toggle", () => made.append(detail(record)), { once: true });
    return made;
  }

  function extend(count) {
    const list = byId("rows");
    const added = matches.slice(list.children.length, list.children.length + count).map(row);
    list.append(...added);
    byId("more").hidden = list.children.length === matches.length;
    byId("found").textContent = matches.length
      ? `Showing ${grouped(list.children.length)} of ${grouped(matches.length)}`
      : "Nothing matches.";
    return added;
  }

  function search() {
    const kind = document.querySelector("[name=kind]:checked").value;
    const sought = terms();
    matches = records.filter(
      (record) =>
        (!kind || record.kind === kind) &&
        sought.every((term) => (record.words ??= wordsOf(record)).includes(term)),
    );
    byId("rows").replaceChildren();
    extend(FIRST_PAGE);
  }

  document.querySelector(".filters").addEventListener("input", search);
  byId("more").addEventListener("click", () => extend(NEXT_PAGE)[0].firstElementChild.focus());
  search();
})();
