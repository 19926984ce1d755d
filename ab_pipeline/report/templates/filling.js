// Fills the experiment's template from the embedded views. Users' text only ever becomes text.
//   [[name]]                  a column of this row, or of a row around it
//   data-each, data-first     the element once for each matching row of a view, or for the first
//   data-any                  the element only if a view has a matching row
//   data-if, data-unless      the element only if a column has a value, or has none
//   data-open                 a <details> that starts open if a column has a value
//   data-markup               a plot that Python has drawn and escaped

let unpacked;

function embeddedViews() {
  if (!unpacked) {
    const binary = atob(document.getElementById("data").textContent);
    const bytes = new Uint8Array(binary.length);
    for (let at = 0; at < binary.length; at++) bytes[at] = binary.charCodeAt(at);
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    unpacked = new Response(stream).json();
  }
  return unpacked;
}

// A number stands for a name; every other value is text or a flag.
function rowsOf(view, experiment, names) {
  const read = (value) => (typeof value === "number" ? names[value] : value);
  const row = (at) => Object.entries(view).map(([column, all]) => [column, read(all[at])]);
  return view.experiment_key.flatMap((key, at) =>
    read(key) === experiment ? [Object.fromEntries(row(at))] : [],
  );
}

function matching(rows, scope) {
  const agrees = ([name, value]) => !name.endsWith("_key") || (scope[name] ?? value) === value;
  return rows.filter((row) => Object.entries(row).every(agrees));
}

function filled(node, lists, scope) {
  const { each, first } = node.dataset ?? {};
  const rows = each || first ? matching(lists[each ?? first], scope) : [{}];
  return rows.slice(0, first ? 1 : undefined).flatMap((row) => copy(node, lists, { ...scope, ...row }));
}

function copy(node, lists, scope) {
  const written = (text) => text.replace(/\[\[(\w+)\]\]/g, (_, name) => scope[name]);
  if (!node.dataset) return written(node.textContent) || [];
  const { if: needed, unless, any, open, markup } = node.dataset;
  if ((needed && !scope[needed]) || scope[unless]) return [];
  if (any && !matching(lists[any], scope).length) return [];
  const element = node.cloneNode();
  for (const attribute of element.attributes) attribute.value = written(attribute.value);
  element.append(...[...node.childNodes].flatMap((child) => filled(child, lists, scope)));
  if (open) element.open = scope[open];
  if (markup) element.innerHTML = scope[markup];
  return element;
}

async function experimentPage(key) {
  const { views, names } = await embeddedViews();
  const lists = {};
  for (const [name, view] of Object.entries(views)) lists[name] = rowsOf(view, key, names);
  const template = document.getElementById("experiment-page").content.firstElementChild;
  return filled(template, lists, {});
}
