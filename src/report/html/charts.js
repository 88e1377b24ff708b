// The samples' charts, on the timeline's axis.

const USUAL_CHARTS = /^(node\.cpu\.busy_pct|process\.rss_bytes|disk\.(write|read)_bytes_per_s|gpu\.busy_pct)$|__/;
const PALETTE = ["#2d5fa0", "#e86e30", "#2c9468", "#a14fb0", "#c9a014", "#22a3b8", "#c8465f", "#6d7785"];
const CHART_HEIGHT = 64;

const colourOf = (place) => PALETTE[place] ?? `hsl(${(place * 137) % 360} 50% ${place % 2 ? 62 : 45}%)`;

// A sample stands for the time since the one before, unless that is unusually long ago.
function spansOf(points, bin) {
  const pairs = chunks(points, 2);
  const steps = pairs.slice(1).map(([step]) => step).sort((a, b) => a - b);
  const usual = steps[steps.length >> 1] ?? 1;
  let place = 0;
  return pairs.map(([step, value], i) => {
    place += step;
    const width = i && step <= 3 * usual ? step : usual;
    return { begin: (place + 1 - width) * bin, end: (place + 1) * bin, value };
  });
}

class Chart {
  constructor(axis, { title, description, unit, lines, isStacked, isShown }) {
    Object.assign(this, { axis, unit, lines, isStacked, canvas: element("canvas") });
    const keys = lines.map((line, place) => {
      const swatch = element("i");
      swatch.style.background = colourOf(place);
      return element("span", { className: "key" }, swatch, line.label);
    });
    const bar = element("div", { className: "bar" }, element("b", { title: description }, title), ...keys);
    const box = element("div", { className: isStacked ? "chart stacked" : "chart", hidden: !isShown }, bar, this.canvas);
    const choice = element("input", { type: "checkbox", checked: isShown });
    choice.onchange = () => {
      box.hidden = !choice.checked;
      axis.draw();
    };
    byId("charts").append(box);
    byId("more-charts").append(element("label", {}, choice, title));
  }

  // The mean of the samples that overlap, or undefined.
  valueBetween({ spans }, begin, end) {
    let [sum, count] = [0, 0];
    for (let i = lastAtMost(spans, end, (span) => span.begin); i >= 0 && spans[i].end > begin; i--) {
      sum += spans[i].value;
      count++;
    }
    return count ? sum / count : undefined;
  }

  draw() {
    const { axis } = this;
    const height = this.isStacked ? 2 * CHART_HEIGHT : CHART_HEIGHT;
    const pen = penFor(this.canvas, height + 1);
    const columns = Array.from({ length: axis.width }, (_, x) => {
      const [begin, end] = [axis.timeAt(GUTTER + x), axis.timeAt(GUTTER + x + 1)];
      const values = this.lines.map((line) => this.valueBetween(line, begin, end));
      let sum = 0;
      return this.isStacked ? values.map((value) => (sum += value ?? 0)) : values;
    });
    const known = columns.flat().filter((value) => value !== undefined);
    const top = known.reduce((a, b) => Math.max(a, b), 0);
    const bottom = known.reduce((a, b) => Math.min(a, b), 0);
    const yOf = (value) => height - ((value - bottom) / (top - bottom || 1)) * (height - 6);
    pen.fillStyle = "#dde2e8";
    pen.fillRect(GUTTER, height, axis.width, 1);
    label(pen, known.length ? inUnit(top, this.unit) : "no samples", GUTTER - 8, 7);
    label(pen, formats.real(bottom), GUTTER - 8, height - 5);
    for (let place = this.lines.length - 1; place >= 0; place--) {
      pen.strokeStyle = pen.fillStyle = colourOf(place);
      pen.lineWidth = 1.5;
      pen.beginPath();
      columns.forEach(({ [place]: value }, x) => {
        if (value === undefined) return;
        if (this.isStacked) pen.fillRect(GUTTER + x, yOf(value), 1, height - yOf(value));
        else pen[columns[x - 1]?.[place] === undefined ? "moveTo" : "lineTo"](GUTTER + x, yOf(value));
      });
      pen.stroke();
    }
  }

  describe(time) {
    return this.lines.flatMap((line) => {
      const value = this.valueBetween(line, time, time + this.axis.span / this.axis.width);
      return value === undefined ? [] : `${line.label}: ${inUnit(value, this.unit)}`;
    });
  }
}

// A list setting has a line for each item, with a tab after each field.
const itemsOf = (setting) => setting.split("\n").filter(Boolean).map((item) => item.split("\t"));

// Each row of a section file's chart stacks its metrics.
function sectionCharts(data, byName) {
  const labels = new Map(itemsOf(data.gpuMetrics));
  return itemsOf(data.gpuCharts).flatMap(([rows, title]) =>
    rows.split(";").flatMap((row) => {
      const charts = row.split(",").flatMap((name) => byName.get(name) ?? []);
      const lines = charts.map(({ name, lines }) => ({ ...lines[0], name, label: labels.get(name) || name }));
      if (!lines.length) return [];
      const description = "The mean over the GPUs";
      return { title: title || "GPU", description, unit: charts[0].unit, lines, isStacked: true, isShown: true };
    }),
  );
}

function makeCharts(data, axis) {
  for (const line of data.charts.flatMap((chart) => chart.lines)) line.spans = spansOf(line.points, data.chartBin);
  const sampled = data.charts.filter(({ lines }) => lines[0].spans.length);
  const stacked = sectionCharts(data, new Map(sampled.map((chart) => [chart.name, chart])));
  const inStacks = new Set(stacked.flatMap(({ lines }) => lines.map((line) => line.name)));
  const totals = new Set(sampled.filter((chart) => !chart.isByDevice).map((chart) => chart.name));
  const isDetail = ({ name, isByDevice }) => isByDevice && totals.has(name);
  const isUsual = (chart) => USUAL_CHARTS.test(chart.name) && !inStacks.has(chart.name) && !isDetail(chart);
  const plain = sampled.map(({ name, description, unit, isSummed, lines }, place) => ({
    title: isDetail(sampled[place]) ? `${name}, by device` : name,
    description,
    unit,
    lines: isSummed || lines.length === 1 ? lines : lines.slice(1),
    isShown: isUsual(sampled[place]) && lines[0].spans.some((span) => span.value),
  }));
  byId("more-charts").hidden = !plain.length;
  return [...stacked, ...plain].map((chart) => new Chart(axis, chart));
}
