// Turns the ticks into a command. Its paths start from where this page lies, so it runs from any folder.
const form = document.querySelector("#overrule form"), { stored, needs_record, needs_model, no_signals } = JSON.parse(form.dataset.command);
const fields = form.elements, boxes = [...document.querySelectorAll("[data-tick]")], bar = document.getElementById("ticked");
const output = document.getElementById("command"), copy = document.getElementById("copy");

// A page from a server cannot know its place on the disk, so its paths are from its own folder.
const local = location.protocol == "file:", own = decoded(location.pathname.split("/").pop()).replace(/\.[^.]*$/, "");
const way = stored ?? `${own}.json`, found = new URL(way.split("/").map(encodeURIComponent).join("/"), location);
fields.result.value = local ? (found.host && `//${found.host}`) + decoded(found.pathname).replace(/^\/(?=[A-Za-z]:\/)/, "") : way;
fields.out.value = fields.result.value.replace(/(?:(?<=^|\/)(reviewed)(?:-(\d+))?\/)?[^/]*$/, (_, again, count) => (again ? `reviewed-${+(count ?? 1) + 1}` : "reviewed"));
fields.shell.value = navigator.platform.startsWith("Win") ? "powershell" : "posix";

function decoded(path) {
  try { return decodeURIComponent(path); } catch { return path; } // a name that is not UTF-8
}

// Within single quotes neither shell expands anything. PowerShell also ends them at a curly one.
function quoted(text) {
  if (/^(\d+(\.\d+)?|[A-Za-z/][\w./:-]*)$/.test(text)) return text;
  return `'${fields.shell.value == "posix" ? text.replaceAll("'", "'\\''") : text.replace(/['\u2018-\u201b]/g, "$&$&")}'`;
}

function update() {
  const ticked = (action) => [...new Set(boxes.filter((box) => box.checked && box.dataset.tick == action).map((box) => box.value))];
  const [drop, accept] = ["drop", "accept"].map(ticked), any = drop.length + accept.length > 0;
  const estimating = boxes.some((box) => box.checked && "estimates" in box.dataset);
  const wanted = { record: needs_record && estimating, model: needs_model && estimating };
  for (const [name, shown] of Object.entries(wanted)) fields[name].parentNode.hidden = !shown;
  const given = ["note", "out", ...Object.keys(wanted).filter((name) => wanted[name])];
  const missing = ["result", ...given].find((name) => name != "note" && !fields[name].value);
  output.textContent = !any ? "Nothing is ticked yet." : missing ? `Fill in "${fields[missing].parentNode.firstChild.data.trim()}".` : [
    "modalfw review", quoted(fields.result.value.replace(/^-/, "./-")),
    ...drop.map((hz) => `--drop ${hz}`), ...accept.map((hz) => `--accept ${hz}`),
    ...given.filter((name) => fields[name].value).map((name) => `--${name} ${quoted(fields[name].value)}`),
    no_signals && !estimating ? "--report --no-signals" : "--report",
  ].join(" ");
  [copy.disabled, copy.textContent, bar.hidden] = [!any || Boolean(missing), "Copy", !any];
  bar.firstChild.data = `${[[drop, "drop"], [accept, "accept"]].filter(([all]) => all.length).map(([all, action]) => `${all.length} to ${action}`).join(", ")}. `;
}

for (const box of boxes) {
  box.onchange = () => { // a mode has a tick in the table, and one beside its evidence
    for (const twin of boxes) if (twin.value == box.value && twin.dataset.tick == box.dataset.tick) twin.checked = box.checked;
    update();
  };
}
form.oninput = update;
form.onsubmit = (event) => event.preventDefault();
copy.onclick = () => {
  getSelection().selectAllChildren(output);
  navigator.clipboard?.writeText(output.textContent).then(() => (copy.textContent = "Copied"), () => {});
};
addEventListener("pageshow", update); // a browser may bring ticks back
update();
