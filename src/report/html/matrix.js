// Who sends to whom.

function showMatrix({ side, ranksPerCell, cells }, ranks) {
  const MARGIN = 40;
  const canvas = byId("matrix");
  const flows = new Map(chunks(cells, 3).map(([place, messages, bytes]) => [place, { messages, bytes }]));
  const group = (place) => rankRange(place * ranksPerCell, Math.min(ranksPerCell, ranks - place * ranksPerCell));
  const cellSize = () => (canvas.clientWidth - MARGIN) / side;
  byId("talk").hidden = !flows.size;

  function draw() {
    const measure = byId("measure").value;
    const most = Math.max(1, ...[...flows.values()].map((flow) => flow[measure]));
    const size = cellSize();
    const pen = penFor(canvas, 16 + side * size);
    pen.fillStyle = "#f3f6f9";
    pen.fillRect(MARGIN, 16, side * size, side * size);
    for (const [place, flow] of flows) {
      pen.fillStyle = `hsl(214 56% ${86 - 62 * Math.sqrt(flow[measure] / most)}%)`;
      pen.fillRect(MARGIN + (place % side) * size, 16 + Math.floor(place / side) * size, size, size);
    }
    for (let place = 0; place < side; place += Math.ceil(side / 8)) {
      label(pen, place * ranksPerCell, MARGIN - 5, 16 + (place + 0.5) * size);
      label(pen, place * ranksPerCell, MARGIN + (place + 0.5) * size, 7, "center");
    }
    const darkest = measure === "bytes" ? formats.bytes(most) : `${formats.count(most)} messages`;
    byId("matrix-hint").textContent = `Senders are rows. The darkest is ${darkest}. Collectives are left out.`;
  }

  canvas.onpointermove = (event) => {
    const [to, from] = [event.offsetX - MARGIN, event.offsetY - 16].map((at) => Math.floor(at / cellSize()));
    const { messages, bytes } = flows.get(from * side + to) ?? { messages: 0, bytes: 0 };
    const lines = [`${group(from)} to ${group(to)}`, `${formats.count(messages)} messages, ${formats.bytes(bytes)}`];
    showTip(event, Math.min(from, to) >= 0 && Math.max(from, to) < side ? lines : []);
  };
  canvas.onpointerleave = hideTip;
  byId("measure").onchange = draw;
  addEventListener("resize", draw);
  draw();
}
