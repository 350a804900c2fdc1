// What each form does.

import { count, figures, grid, html, latencyView, note, number, percent, picture, serverView } from "./view.js";

const MAX_FILE_BYTES = 32 << 20;
const RINGS = [4096, 8192];
const SIZES = [10, 100, 1000, 3000, 10000, 30000];

const $ = (selector) => document.querySelector(selector);
const show = (section, ...nodes) => $(`#${section} .result`).replaceChildren(...nodes);

// The file last chosen, or null for the sample; and the table that was read from it.
let chosen = null;
let table = null;

async function call(route, request, file) {
  if (file?.size > MAX_FILE_BYTES) throw new Error(`${file.name} is past the page's limit of 32 MiB; use the command line`);
  const bytes = await file?.arrayBuffer().catch(() => {
    throw new Error(`${file.name} has changed or cannot be read; choose it again`);
  });
  const response = await fetch(`api/${route}`, {
    method: "POST",
    headers: { authorization: `Bearer ${location.hash.slice(1)}` },
    body: new Blob([JSON.stringify(request), "\n", bytes ?? ""]),
  }).catch(() => {
    throw new Error("no answer; check that `tacit ui` still runs");
  });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

function enable(idle) {
  for (const section of document.querySelectorAll("section")) {
    const ready = { statistics: table, score: table?.labels.length }[section.id];
    section.querySelector("fieldset").disabled = !idle || (["statistics", "score"].includes(section.id) && !ready);
  }
}

// One job at a time, and its old result goes first, so that nothing on the page belongs to another input.
async function run(section, work) {
  const [status, focused] = [$(`#${section} [role=status]`), document.activeElement];
  const say = (text, kind) => Object.assign(status, { textContent: text, className: kind });
  show(section);
  say("Working…", "note");
  enable(false);
  try {
    await work();
    say("", "");
  } catch (error) {
    say(error.message, "error");
  }
  enable(true);
  if (document.activeElement === document.body) focused.focus({ preventScroll: true });
}

function readOptions() {
  const typed = Object.fromEntries([...$("#table form").elements].filter((f) => f.name && f.value).map((f) => [f.name, f.value]));
  if (["tab", "\\t"].includes(typed.delimiter)) typed.delimiter = "\t";
  if (typed.header) typed.header = typed.header === "true";
  if (typed.skip_rows) typed.skip_rows = Number(typed.skip_rows);
  return typed;
}

async function openTable() {
  table = null;
  for (const node of document.querySelectorAll(":is(#statistics, #score) :is(.result, [role=status], select, #ignore)")) {
    node.replaceChildren();
  }
  const source = chosen ? { name: chosen.name, ...readOptions() } : {};
  table = { ...(await call("table", source, chosen)), source, file: chosen };
  const remarks = [...table.warnings, ...table.skipped.map(({ name, reason }) => `Not numeric, ${name}: ${reason}`)];
  show(
    "table",
    html("p", {}, html("strong", {}, table.name), `: ${count(table.rows)} rows, ${table.numeric.length} numeric columns`),
    html("ul", { class: "warnings" }, remarks.map((remark) => html("li", {}, remark))),
  );
  $("#label").replaceChildren(...table.labels.map(({ name }) => new Option(name, name)));
  const box = (name) => html("label", {}, html("input", { type: "checkbox", value: name }), name);
  $("#ignore").replaceChildren(...table.numeric.map(box));
  if (table.labels.length) offerClasses();
  else show("score", note("No column can be the label: that takes one with 2 to 20 distinct values."));
}

function offerClasses() {
  const { values } = table.labels[$("#label").selectedIndex];
  $("#positive").replaceChildren(...values.map((value) => new Option(value, value)));
  $("#positive").selectedIndex = values.length - 1;
}

async function statistics() {
  const reply = await call("statistics", table.source, table.file);
  const rows = reply.columns.map((c) => [c.name, count(c.count), ...[c.mean, c.variance, c.std].map(number)]);
  show("statistics", grid(["Column", "Count", "Mean", "Variance", "Standard deviation"], rows), serverView(reply));
}

async function score() {
  const ignore = [...document.querySelectorAll("#ignore :checked")].map((box) => box.value);
  const request = { source: table.source, label: $("#label").value, positive: $("#positive").value, ignore };
  const reply = await call("score", request, table.file);
  const picker = html("input", { id: "patient", type: "number", min: 1, max: table.rows, value: 1, required: "" });
  const answer = html("div", { "aria-live": "polite" });
  picker.oninput = () => {
    if (!picker.validity.valid) return answer.replaceChildren(note(`Give a row from 1 to ${count(table.rows)}.`));
    const row = picker.valueAsNumber - 1;
    answer.replaceChildren(
      figures([
        [`Probability of ${reply.positive}, under encryption`, percent(reply.probabilities[row])],
        [`Ground truth: ${reply.label}`, reply.classes[reply.truth[row]] ?? "–"],
        ["The same model in plaintext", percent(reply.plaintext[row])],
      ]),
      reply.probabilities[row] === null ? note("This row lacks a feature, so it has no score.") : "",
    );
  };
  picker.oninput();
  show(
    "score",
    html("div", { class: "row" }, html("label", {}, `Patient, by row (1 to ${count(table.rows)})`, picker)),
    answer,
    note(
      `The model has ${reply.features} features, and is right on ${(100 * reply.accuracy).toFixed(1)}% of the ` +
        `${count(reply.rows_used)} rows that it was fitted on. New patients will usually fare worse.`,
    ),
    serverView(reply),
  );
}

// Rings that narrow outwards, which show what a filter does to each frequency.
async function testPattern() {
  const canvas = html("canvas", { width: 256, height: 192 });
  const image = new ImageData(256, 192);
  for (let at = 0; at < 256 * 192; at++) {
    const shade = 128 + 110 * Math.cos((((at % 256) - 128) ** 2 + ((at >> 8) - 96) ** 2) / 280);
    image.data.set([shade, shade, shade, 255], 4 * at);
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
  return new File([await new Promise((done) => canvas.toBlob(done))], "pattern.png");
}

async function image() {
  const file = $("#image-file").files[0] ?? (await testPattern());
  const reply = await call("image", { name: file.name, ops: $("#ops").value.trim().split(/\s+/) }, file);
  const pair = html("div", { class: "pair" }, picture("Before", reply.before), picture("After", reply.after));
  show("image", pair, serverView(reply));
}

async function latency() {
  const series = RINGS.map(() => []);
  for (const rows of SIZES) {
    for (const [at, ring] of RINGS.entries()) series[at].push(await call("latency", { ring, rows }));
    show("latency", ...latencyView(series, SIZES, $("#latency .result").clientWidth));
  }
}

for (const [section, work] of Object.entries({ table: openTable, statistics, score, image, latency })) {
  $(`#${section} form`).onsubmit = (event) => {
    event.preventDefault();
    run(section, work);
  };
}

function choose(file) {
  chosen = file;
  // Cleared, so that the same file can be chosen again once it is mended.
  $("#table-file").value = "";
  run("table", openTable);
}

$("#sample").onclick = () => choose(null);
$("#table-file").onchange = ({ target }) => target.files.length && choose(target.files[0]);
$("#label").onchange = offerClasses;
$("#score form").onchange = () => show("score");
choose(null);
