// Draws the charts of the page that the service has rendered, and fetches that page again every few seconds.
// @ts-check
'use strict';

/** @typedef {[time: number, lagMs: number | null, changes: number, rows: number]} Sample */
/** @typedef {{ label: string, color: string, value: (sample: Sample) => number | null }} Series */

const RELOAD_MS = 3000;

/** @param {string} name @returns {string} */
function themeColor(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(name);
}

/** @param {HTMLCanvasElement} canvas @param {Sample[]} samples @param {Series[]} series @returns {void} */
function drawChart(canvas, samples, series) {
  const grid = { color: themeColor('--line') };
  const color = themeColor('--faint');
  new Chart(canvas, {
    type: 'line',
    data: {
      labels: samples.map(([time]) => new Date(time).toLocaleTimeString([], { hour12: false })),
      datasets: series.map(({ label, color, value }) => ({ label, data: samples.map(value), borderColor: themeColor(color) })),
    },
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: 'index', intersect: false },
      elements: { point: { radius: 0 }, line: { borderWidth: 1.5 } },
      plugins: { legend: { display: series.length > 1, position: 'right', labels: { color, boxWidth: 12, boxHeight: 0 } } },
      scales: {
        x: { grid: { display: false }, ticks: { color, maxTicksLimit: 4, maxRotation: 0 } },
        y: { grid, beginAtZero: true, ticks: { color, maxTicksLimit: 4 } },
      },
    },
  });
}

/** @returns {void} */
function drawCharts() {
  for (const charts of document.querySelectorAll('.charts')) {
    const samples = JSON.parse(charts.getAttribute('data-samples') ?? '[]');
    const [lag, throughput] = charts.querySelectorAll('canvas');
    drawChart(lag, samples, [{ label: 'lag', color: '--busy', value: ([, ms]) => (ms === null ? null : ms / 1000) }]);
    drawChart(throughput, samples, [
      { label: 'changes', color: '--busy', value: (sample) => sample[2] },
      { label: 'rows', color: '--good', value: (sample) => sample[3] },
    ]);
  }
}

/** Leaves the page alone while someone is selecting text in it. @returns {Promise<void>} */
async function reload() {
  const text = await fetch('.').then((response) => response.text()).catch(() => '');
  const main = new DOMParser().parseFromString(text, 'text/html').querySelector('main');
  document.getElementById('offline')?.toggleAttribute('hidden', main !== null);
  if (main && !getSelection()?.toString()) {
    for (const canvas of document.querySelectorAll('canvas')) Chart.getChart(canvas)?.destroy();
    document.querySelector('main')?.replaceWith(main);
    drawCharts();
  }
  setTimeout(reload, RELOAD_MS);
}

drawCharts();
setTimeout(reload, RELOAD_MS);
