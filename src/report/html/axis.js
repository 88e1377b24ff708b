// The one time axis, with its zoom and crosshair. A plot has a `canvas`, `draw()`, and
// `describe(time, y)`, which gives the lines of its tip.

const GUTTER = 96;

class Axis {
  constructor(length) {
    Object.assign(this, { length, begin: 0, end: length, plots: [], area: byId("plots") });
    this.area.onpointerdown = (event) => this.startDrag(event);
    this.area.onpointermove = (event) => this.point(event);
    this.area.onpointerup = (event) => this.endDrag(event);
    this.area.onpointercancel = () => this.stopDrag();
    this.area.onpointerleave = () => {
      hideTip();
      byId("crosshair").hidden = true;
    };
    this.area.addEventListener("wheel", (event) => this.turn(event), { passive: false });
    this.area.ondblclick = byId("whole").onclick = () => this.show(0, length);
    byId("zoom-in").onclick = () => this.zoom(0.5);
    byId("zoom-out").onclick = () => this.zoom(2);
    byId("earlier").onclick = () => this.pan(-0.25);
    byId("later").onclick = () => this.pan(0.25);
    addEventListener("resize", () => this.draw());
  }

  get span() {
    return this.end - this.begin;
  }

  xOf(time) {
    return GUTTER + ((time - this.begin) / this.span) * this.width;
  }

  timeAt(x) {
    return this.begin + ((x - GUTTER) / this.width) * this.span;
  }

  show(begin, end) {
    const span = Math.min(Math.max(end - begin, 100), this.length);
    this.begin = Math.max(0, Math.min((begin + end - span) / 2, this.length - span));
    this.end = this.begin + span;
    this.draw();
  }

  zoom(factor, around = this.begin + this.span / 2) {
    this.show(around - (around - this.begin) * factor, around + (this.end - around) * factor);
  }

  pan(share) {
    this.show(this.begin + share * this.span, this.end + share * this.span);
  }

  pointerX(event) {
    const x = event.clientX - this.area.getBoundingClientRect().left;
    return Math.max(GUTTER, Math.min(x, GUTTER + this.width));
  }

  turn(event) {
    const isSideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
    if (event.ctrlKey) this.zoom(Math.exp(event.deltaY / 300), this.timeAt(this.pointerX(event)));
    else if (isSideways) this.pan((event.deltaX || event.deltaY) / 1000);
    else return;
    event.preventDefault();
  }

  startDrag(event) {
    if (event.button) return;
    this.dragX = this.pointerX(event);
    this.area.setPointerCapture(event.pointerId);
  }

  stopDrag() {
    this.dragX = undefined;
    byId("selection").hidden = true;
  }

  endDrag(event) {
    const [x, from] = [this.pointerX(event), this.dragX];
    this.stopDrag();
    if (Math.abs(x - from) > 3) this.show(this.timeAt(Math.min(x, from)), this.timeAt(Math.max(x, from)));
  }

  point(event) {
    const x = this.pointerX(event);
    byId("crosshair").hidden = false;
    byId("crosshair").style.left = `${x}px`;
    if (this.dragX !== undefined) {
      byId("selection").hidden = false;
      byId("selection").style.left = `${Math.min(x, this.dragX)}px`;
      byId("selection").style.width = `${Math.abs(x - this.dragX)}px`;
    }
    const time = this.timeAt(x);
    const plot = this.plots.find((each) => each.canvas === event.target);
    const y = event.clientY - event.target.getBoundingClientRect().top;
    showTip(event, [this.nameTime(time, this.span / 1000), ...(plot ? plot.describe(time, y) : [])]);
  }

  // With the digits that tell times `step` apart.
  nameTime(time, step) {
    const [size, unit] = this.end >= 1e9 ? [1e9, "s"] : this.end >= 1e6 ? [1e6, "ms"] : [1e3, "µs"];
    return `${(time / size).toFixed(Math.max(0, Math.ceil(Math.log10(size / step) - 1e-9)))} ${unit}`;
  }

  draw() {
    this.width = Math.max(this.area.clientWidth - GUTTER, 1);
    const canvas = byId("axis");
    const pen = penFor(canvas, 20);
    const least = (this.span / this.width) * 110;
    const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(least))).find((n) => n >= least);
    for (let tick = Math.ceil(this.begin / step); tick * step < this.end; tick++) {
      label(pen, this.nameTime(tick * step, step), this.xOf(tick * step) + 4, 10, "left");
      pen.fillRect(this.xOf(tick * step), 4, 1, 16);
    }
    Object.assign(canvas.dataset, { begin: this.begin, end: this.end });
    for (const plot of this.plots) if (plot.canvas.offsetParent) plot.draw();
  }
}
