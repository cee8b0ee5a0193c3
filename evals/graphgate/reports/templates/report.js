// Everything from the run goes in through textContent, so none of it is ever read as HTML.
const data = JSON.parse(document.getElementById("data").textContent);
const [evalBox, variantBox, filterBox, list, count, more] =
  ["eval", "variant", "filter", "questions", "count", "more"].map((id) => document.getElementById(id));
const PAGE = 100;
const FILTERS = {
  all: () => true,
  flipped: (own, base) => own && base && !own.error && !base.error && own.correct !== base.correct,
  "right to wrong": (own, base) => FILTERS.flipped(own, base) && base.correct,
  "wrong to right": (own, base) => FILTERS.flipped(own, base) && own.correct,
  wrong: (own) => own && !own.error && !own.correct,
  truncated: (own) => own?.truncated,
  unparsed: (own) => own?.unparsed,
};
let waiting = [];

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

function label(parent, name, answer) {
  if (!answer) return add(parent, "b", `${name}: not asked`, "skip");
  if (answer.error) return add(parent, "b", `${name}: request failed`, "error");
  const read = (answer.extracted ?? "no answer") + (answer.truncated ? ", cut off" : "")
    + (answer.likelihood === null ? "" : `, right option ${(100 * answer.likelihood).toFixed(1)}%`);
  return add(parent, "b", `${name}: ${answer.correct ? "✓" : "✗"} ${read}`, answer.correct ? "pass" : "fail");
}

function fill(row, question, sides) {
  add(row, "pre", question.text);
  for (const digest of question.images) {
    if (Object.hasOwn(data.images, digest)) add(row, "img").src = data.images[digest];
  }
  const columns = add(row, "div", "", "sides");
  for (const [name, answer] of sides) {
    const column = add(columns, "div");
    label(column, name, answer);
    if (!answer) continue;
    add(column, "span", ` ${answer.completion_tokens} tokens`, "dim");
    if (answer.reasoning) {
      const reasoning = add(column, "details");
      add(reasoning, "summary", "reasoning");
      add(reasoning, "pre", answer.reasoning);
    }
    add(column, "pre", answer.error ?? answer.text);
  }
}

function showMore() {
  for (const [question, sides] of waiting.splice(0, PAGE)) {
    const row = add(list, "details");
    const summary = add(row, "summary", `${question.id} (expected ${question.expected})`);
    for (const [name, answer] of sides) label(summary, name, answer);
    row.addEventListener("toggle", () => fill(row, question, sides), { once: true });
  }
  more.hidden = !waiting.length;
}

function refresh() {
  const { questions, answers } = data.evals[evalBox.value];
  const names = [...new Set([data.baseline, variantBox.value])].filter((name) => Object.hasOwn(answers, name));
  const own = (name, id) => (Object.hasOwn(answers[name], id) ? answers[name][id] : undefined);
  waiting = questions
    .map((question) => [question, names.map((name) => [name, own(name, question.id)])])
    .filter(([, sides]) => FILTERS[filterBox.value](sides.at(-1)?.[1], sides[0]?.[1]));
  count.textContent = `${waiting.length} of ${questions.length}`;
  list.replaceChildren();
  showMore();
}

for (const name of Object.keys(data.evals)) evalBox.add(new Option(name));
for (const name of data.variants) variantBox.add(new Option(name));
[evalBox.value, variantBox.value] = data.opening;
for (const box of [evalBox, variantBox, filterBox]) box.addEventListener("change", refresh);
more.addEventListener("click", showMore);
refresh();
