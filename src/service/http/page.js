// Keeps a page that the service has rendered current, and says so when it cannot.
// @ts-check
'use strict';

/** @typedef {[time: number, lagMs: number | null, changes: number, rows: number]} Sample */
/** @typedef {{ label: string, color: string, value: (sample: Sample) => number | null }} Series */

const PAUSE_MS = 2000;
const PATIENCE_MS = 4000;

const main = /** @type {HTMLElement} */ (document.querySelector('main'));
let loadedAt = Date.now();
let trouble = '';
let latestRequest = 0;
let timer = 0;

/** @param {string} name @returns {string} */
function themeColor(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(name);
}

/** @param {HTMLCanvasElement} canvas @param {Sample[]} samples @param {Series[]} series @returns {void} */
function drawChart(canvas, samples, series) {
  const chart = Chart.getChart(canvas) ?? new Chart(canvas, { type: 'line', options: { animation: false, maintainAspectRatio: false } });
  const color = themeColor('--faint');
  chart.data = {
    labels: samples.map(([time]) => new Date(time).toISOString().slice(11, 19)),
    datasets: series.map(({ label, color, value }) => ({ label, data: samples.map(value), borderColor: themeColor(color) })),
  };
  chart.options = {
    animation: false,
    maintainAspectRatio: false,
    interaction: { mode: 'index', intersect: false },
    elements: { point: { radius: 0 }, line: { borderWidth: 1.5 } },
    plugins: { legend: { display: series.length > 1, position: 'right', labels: { color, boxWidth: 12, boxHeight: 0 } } },
    scales: {
      x: { grid: { display: false }, ticks: { color, maxTicksLimit: 3, maxRotation: 0 } },
      y: { grid: { color: themeColor('--line') }, beginAtZero: true, ticks: { color, maxTicksLimit: 4 } },
    },
  };
  chart.update();
}

/** @returns {void} */
function drawCharts() {
  const charts = document.getElementById('charts');
  if (!charts) return;
  const samples = JSON.parse(charts.dataset.samples ?? '[]');
  const [lag, throughput] = charts.querySelectorAll('canvas');
  drawChart(lag, samples, [{ label: 'lag', color: '--busy', value: ([, ms]) => (ms === null ? null : ms / 1000) }]);
  drawChart(throughput, samples, [
    { label: 'changes', color: '--busy', value: (sample) => sample[2] },
    { label: 'rows', color: '--good', value: (sample) => sample[3] },
  ]);
}

/** @param {Node} node @returns {string} */
function idOf(node) {
  return node instanceof Element ? node.id : '';
}

/**
 * Makes a node like another, and keeps every node that stays. What the reader has typed or unfolded is theirs.
 * @param {Node} node @param {Node} wanted @param {Map<string, Element>} known all elements with an id @returns {void}
 */
function patch(node, wanted, known) {
  if (node.isEqualNode(wanted) || node instanceof HTMLCanvasElement || node instanceof HTMLInputElement) return;
  if (!(node instanceof Element && wanted instanceof Element)) {
    node.nodeValue = wanted.nodeValue;
    return;
  }
  for (const { name, value } of wanted.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  for (const name of node.getAttributeNames()) {
    if (name !== 'open' && !wanted.hasAttribute(name)) node.removeAttribute(name);
  }

  const children = [...wanted.childNodes];
  const staying = new Set(children.map(idOf));
  for (const child of [...node.children]) {
    if (child.id && !staying.has(child.id)) child.remove();
  }
  let next = node.firstChild;
  for (const child of children) {
    const isAlike = next && idOf(next) === idOf(child) && next.nodeName === child.nodeName;
    const kept = (isAlike ? next : known.get(idOf(child))) ?? child;
    known.delete(idOf(child));
    if (kept !== next) node.insertBefore(kept, next);
    if (kept !== child) patch(kept, child, known);
    next = kept.nextSibling;
  }
  while (next) {
    const after = next.nextSibling;
    next.remove();
    next = after;
  }
}

/** A row that moves would lose the focus and the selection. @param {Element} wanted @returns {void} */
function show(wanted) {
  const focused = document.activeElement;
  const selection = /** @type {Selection} */ (getSelection());
  const { anchorNode, anchorOffset, focusNode, focusOffset, isCollapsed } = selection;

  patch(main, wanted, new Map([...main.querySelectorAll('[id]')].map((element) => [element.id, element])));
  drawCharts();

  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
  if (isCollapsed || !anchorNode?.isConnected || !focusNode?.isConnected) return;
  /** @type {(node: Node, offset: number) => number} */
  const within = (node, offset) => Math.min(offset, node.nodeValue?.length ?? node.childNodes.length);
  selection.setBaseAndExtent(anchorNode, within(anchorNode, anchorOffset), focusNode, within(focusNode, focusOffset));
}

/** Also after the tab has been asleep, when no request has failed. @returns {void} */
function showAge() {
  const since = Date.now() - loadedAt;
  const isOld = trouble !== '' || since > PAUSE_MS + PATIENCE_MS;
  const banner = /** @type {HTMLElement} */ (document.getElementById('offline'));
  document.body.classList.toggle('offline', isOld);
  banner.hidden = !isOld;
  if (!isOld) return;

  const seconds = Math.round((since + Number(main.dataset.age)) / 1000);
  const [cause, age] = banner.children;
  const text = trouble || 'This page is being updated.';
  if (cause.textContent !== text) cause.textContent = text;
  age.textContent = `These figures are ${seconds < 120 ? `${seconds} seconds` : `${Math.round(seconds / 60)} minutes`} old.`;
}

/** @returns {Promise<Element | string>} the page's content, or why there is none */
async function load() {
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
    const page = new DOMParser().parseFromString(await response.text(), 'text/html');
    return page.querySelector('main[data-age]') ?? `The Viewtide service does not answer: a proxy gave status ${response.status}.`;
  } catch (error) {
    return error instanceof TypeError
      ? 'The Viewtide service is down, or cannot be reached.'
      : 'The Viewtide service does not answer in time, so it may be hung.';
  }
}

/** @returns {Promise<void>} */
async function update() {
  clearTimeout(timer);
  if (document.hidden) return;
  const request = ++latestRequest;
  const loaded = await load();
  if (request !== latestRequest) return;

  timer = setTimeout(update, PAUSE_MS);
  trouble = typeof loaded === 'string' ? loaded : '';
  if (typeof loaded !== 'string') {
    show(loaded);
    loadedAt = Date.now();
  }
  showAge();
}

/** The filter is in the address, so that it can be shared. @param {Event} event @returns {void} */
function applyFilter(event) {
  event.preventDefault();
  const fields = [...new FormData(/** @type {HTMLFormElement} */ (event.currentTarget))];
  const query = new URLSearchParams(fields.map(([name, value]) => [name, String(value)]).filter(([, value]) => value));
  history.replaceState(null, '', query.toString() ? `?${query}` : location.pathname);
  update();
}

for (const type of ['input', 'submit']) document.getElementById('filter')?.addEventListener(type, applyFilter);
document.addEventListener('keydown', (event) => {
  const search = /** @type {HTMLInputElement | null} */ (document.querySelector('input[type=search]'));
  if (event.key !== '/' || !search || event.target === search) return;
  event.preventDefault();
  search.focus();
});
document.addEventListener('visibilitychange', () => {
  showAge();
  update();
});

drawCharts();
setInterval(showAge, 1000);
timer = setTimeout(update, PAUSE_MS);
