// Rows become elements only when they are shown, so a large plan opens as fast as a small one.
const PAGE = 40;
const OPEN_UP_TO = 12; // rows inside a range that starts open
const MOST_MARKS = 200; // in one bar
const { clusters, networks, notices } = JSON.parse(document.getElementById("data").textContent);

// Strings are appended as text. Nothing on this page is ever parsed as HTML.
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children.filter(Boolean));
  return made;
}

function nest(cluster) {
  const around = [Object.assign(cluster, { inside: [], collides: 0 })];
  for (const row of cluster.rows) {
    [row.first, row.last] = parseSpan(row.addresses) ?? [0n, 0n];
    around.length = row.depth + 1;
    Object.assign(row, { cluster, parent: around.at(-1), inside: [], collides: 0 });
    row.parent.inside.push(row);
    around.push(row);
    for (const each of row.collisions.length ? around : []) each.collides += 1;
  }
}

function line(row) {
  const use = element("span", "use", row.use + (row.enabled ? "" : ", disabled"));
  const place = row.file && element("span", "place", `${row.file}:${row.line}`);
  const made = element("span", "line", element("span", "addresses", row.addresses), " ", use, " ", row.owner, " ", place);
  made.dataset.use = row.use;
  return made;
}

const collisions = (row) => row.collisions.map((each) => element("span", "collision", `\u26a0 ${each.level}: ${each.message}`));

function bar(row) {
  const made = element("span", "bar");
  const share = (count) => Number((count * 10000n) / (row.last - row.first + 1n)) / 100;
  const drawn = new Set();
  for (const each of row.inside) {
    const [left, width] = [share(each.first - row.first), share(each.last - each.first + 1n)];
    const slot = Math.floor((left * MOST_MARKS) / 100);
    if (drawn.has(slot) && !each.collides && width < 100 / MOST_MARKS) continue;
    drawn.add(slot);
    const mark = made.appendChild(element("span", each.collides ? "collides" : ""));
    mark.dataset.use = each.use;
    Object.assign(mark.style, { left: `min(${left}%, 100% - 4px)`, width: `${width}%` });
  }
  made.setAttribute("aria-hidden", "true");
  return made;
}

function fullness(row) {
  const size = counted(row.last - row.first + 1n, "address");
  if (row.used === null || !row.size || !(row.cluster.hasState || row.used)) return element("span", "note", size);
  const percent = Math.floor((100 * row.used) / row.size);
  const text = `${row.fullness}, ${row.cluster.hasState ? "" : "at least "}${percent}% full`;
  return element("span", percent >= 90 ? "harm" : "note", percent >= 90 && "\u26a0 ", text);
}

// The rows inside one, and the gaps between them.
function entries(parent) {
  if (parent.first === undefined) return parent.inside;
  const found = [];
  const isRange = parent.use === "services"; // its network and broadcast addresses are never handed out
  const end = parent.last + (isRange && parent.last < V6 ? 0n : 1n);
  let next = parent.first + (isRange ? 1n : 0n);
  for (const row of [...parent.inside, { first: end, last: end }]) {
    if (row.first > next) found.push({ gap: [next, row.first - 1n], cluster: parent.cluster });
    if (row.addresses) found.push(row);
    if (row.last >= next) next = row.last + 1n;
  }
  return found;
}

function gapItem({ gap: [first, last], cluster }) {
  const addresses = first === last ? formatAddress(first) : `${formatAddress(first)}-${formatAddress(last)}`;
  return element("li", "gap", element("span", "addresses", addresses), ` (${amount(last - first + 1n)} ${cluster.hasState ? "free" : "free in Git"})`);
}

function rowItem(row) {
  if (!row.inside.length) {
    const size = row.last > row.first && element("div", "", fullness(row));
    row.target = Object.assign(element("li", "", line(row), size, ...collisions(row)), { tabIndex: -1 });
    return row.target;
  }
  const within = row.collides - Math.sign(row.collisions.length);
  const warning = within && element("span", "harm", ` \u26a0 ${counted(within, "collision")} inside`);
  row.target = element("summary", "", line(row), bar(row), fullness(row), warning, ...collisions(row));
  const details = element("details", "", row.target);
  row.open = () => {
    if (details.children.length === 1) details.append(list(row));
    details.open = true;
  };
  details.addEventListener("toggle", () => details.open && row.open());
  if (row.inside.length <= OPEN_UP_TO || within) row.open();
  return element("li", "", details);
}

function list(parent) {
  const [made, all] = [element("ul", ""), entries(parent)];
  const button = element("button", "");
  const more = made.appendChild(element("li", "", button));
  let shown = 0;
  const showUpTo = (count) => {
    const items = all.slice(shown, count).map((each) => (each.gap ? gapItem(each) : rowItem(each)));
    items.forEach((item) => more.before(item));
    shown += items.length;
    button.textContent = `Show more (${amount(all.length - shown)} left)`;
    more.hidden = shown === all.length;
    return items[0];
  };
  button.addEventListener("click", () => Object.assign(showUpTo(shown + 5 * PAGE), { tabIndex: -1 }).focus());
  parent.showUpTo = (row) => showUpTo(all.indexOf(row) + 1);
  showUpTo(PAGE);
  return made;
}

function card(cluster) {
  const basis = cluster.hasState ? "" : ", from Git alone: Services with no pin may hold more";
  const warning = cluster.collides && element("span", "harm", ` \u26a0 ${counted(cluster.collides, "collision")}`);
  const note = element("p", "note", counted(cluster.rows.length, "claim") + basis);
  return element("section", "card", element("h3", "", cluster.title, warning), note, list(cluster));
}

function group(title, members) {
  return members.length ? [element("h2", "", title), element("div", "clusters", ...members.map(card))] : [];
}

function reveal(row) {
  if (row.parent !== row.cluster) {
    reveal(row.parent);
    row.parent.open();
  }
  row.parent.showUpTo(row);
}

function result(row) {
  const button = element("button", "", `${row.cluster.title}: `, line(row));
  button.addEventListener("click", () => {
    reveal(row);
    row.target.focus();
  });
  return element("li", "", button);
}

function search(query) {
  const [span, words] = [parseSpan(query), query.toLowerCase()];
  const matches = span
    ? (row) => row.first <= span[1] && row.last >= span[0]
    : (row) => `${row.addresses} ${row.owner} ${row.file ?? ""}`.toLowerCase().includes(words);
  const found = query ? clusters.flatMap((cluster) => cluster.rows.filter(matches)) : [];
  if (span) found.sort((one, other) => Number(one.last - one.first - (other.last - other.first)));
  const cut = found.length > PAGE ? `; these are the first ${PAGE}` : "";
  const none = span ? "Nothing that is known has these addresses" : "Nothing found";
  document.getElementById("found").textContent = query && (found.length ? `${amount(found.length)} found${cut}` : none);
  document.getElementById("results").replaceChildren(...found.slice(0, PAGE).map(result));
}

clusters.forEach(nest);
const main = document.querySelector("main");
main.append(...notices.map((each) => element("p", "notice", `Notice: ${each}`)));
for (const network of networks) {
  main.append(...group(`Network ${network.name}, which routes ${network.routed.join(", ")}`, clusters.filter((each) => network.clusters.includes(each.name))));
}
const applied = clusters.filter((each) => each.isApplied);
const alone = applied.filter((each) => !networks.some((network) => network.clusters.includes(each.name)));
main.append(...group(alone.length < applied.length ? "In no shared network" : "Clusters", alone));
main.append(...group("Folders that no cluster is seen to apply", clusters.filter((each) => !each.isApplied)));

const total = (count) => clusters.reduce((sum, each) => sum + count(each), 0);
const messages = new Set(clusters.flatMap((each) => each.rows.flatMap((row) => row.collisions.map((one) => one.message))));
const totals = [counted(applied.length, "cluster"), counted(total((each) => each.rows.length), "claim"), counted(messages.size, "collision")];
document.getElementById("totals").textContent = totals.join(", ");
const input = document.getElementById("search");
input.addEventListener("input", () => search(input.value.trim()));
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== input) {
    event.preventDefault();
    input.focus();
  }
});
