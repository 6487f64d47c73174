const READABLE_SCALE = 0.75;

// Zoom and pan. Returns functions that move the picture inside its canvas.
function makeCamera(canvas) {
  const svg = canvas.querySelector("svg");
  const { width, height } = svg.viewBox.baseVal;
  svg.removeAttribute("viewBox");
  svg.setAttribute("width", "100%");
  svg.setAttribute("height", "100%");
  svg.setAttribute("role", "group");
  canvas.style.height = `${Math.min(Math.max(height + 30, 110), 480)}px`;
  let x = 0;
  let y = 0;
  let scale = 1;
  const pan = (dx, dy) => {
    x += dx;
    y += dy;
    svg.firstElementChild.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
  };
  const fit = (smallest) => {
    scale = Math.max(Math.min(canvas.clientWidth / width, canvas.clientHeight / height, 1.1), smallest);
    x = Math.max((canvas.clientWidth - width * scale) / 2, 0) + 12 * scale;
    y = (canvas.clientHeight - height * scale) / 2 + 12 * scale;
    pan(0, 0);
  };
  const zoom = (factor, atX = canvas.clientWidth / 2, atY = canvas.clientHeight / 2) => {
    if (!factor) return fit(0);
    factor = Math.min(factor, 4 / scale);
    scale *= factor;
    pan((atX - x) * (1 - factor), (atY - y) * (1 - factor));
  };
  const reveal = (node) => {
    const [box, frame] = [node.getBoundingClientRect(), canvas.getBoundingClientRect()];
    const shift = (from, to, min, max) => (from < min || to > max ? (min + max - from - to) / 2 : 0);
    pan(shift(box.left, box.right, frame.left, frame.right), shift(box.top, box.bottom, frame.top, frame.bottom));
  };
  return { pan, fit, zoom, reveal };
}

function reachable(start, neighbours) {
  const seen = new Set(neighbours.get(start));
  for (const key of seen) for (const next of neighbours.get(key)) seen.add(next);
  return seen;
}

function connectGraph(root) {
  const canvas = root.querySelector(".cu-canvas");
  const picker = root.querySelector("[data-pick]");
  const camera = makeCamera(canvas);
  const byKey = (selector, name) => new Map([...root.querySelectorAll(selector)].map((item) => [item.dataset[name], item]));
  const nodes = byKey(".cu-node", "key");
  const details = byKey("template", "detail");
  const edges = [...canvas.querySelectorAll(".cu-edge")];
  const keys = [...nodes.keys()];
  const [parents, children] = [0, 1].map(() => new Map(keys.map((key) => [key, []])));
  for (const { dataset } of edges) {
    parents.get(dataset.to).push(dataset.from);
    children.get(dataset.from).push(dataset.to);
  }
  const tracesPaths = !root.querySelector("[data-story]");

  const select = (key) => {
    picker.value = key;
    const [before, after] = [reachable(key, parents), reachable(key, children)];
    const role = (other) => (other === key ? "selected" : before.has(other) ? "upstream" : after.has(other) ? "downstream" : "apart");
    for (const [other, node] of nodes) {
      node.dataset.role = key && (tracesPaths || other === key) ? role(other) : "";
    }
    for (const { dataset } of tracesPaths ? edges : []) {
      const onPath = (before.has(dataset.from) && (dataset.to === key || before.has(dataset.to))) ||
        (after.has(dataset.to) && (dataset.from === key || after.has(dataset.from)));
      dataset.role = key ? (onPath ? "path" : "apart") : "";
    }
    const panel = root.querySelector(".cu-detail");
    panel.replaceChildren(key ? details.get(key).content.cloneNode(true) : "");
    if (key && tracesPaths && before.size + after.size) {
      const legend = Object.assign(document.createElement("p"), { className: "cu-quiet" });
      legend.textContent = `Dashed outline: ${before.size} upstream. Solid outline: ${after.size} downstream.`;
      panel.prepend(legend);
    }
    if (key && canvas.clientWidth) camera.reveal(nodes.get(key));
  };

  let drag = null;
  canvas.addEventListener("pointerdown", (event) => {
    drag = { moved: 0, node: event.target.closest(".cu-node"), x: event.clientX, y: event.clientY };
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", ({ clientX, clientY }) => {
    if (!drag) return;
    camera.pan(clientX - drag.x, clientY - drag.y);
    Object.assign(drag, { moved: drag.moved + Math.hypot(clientX - drag.x, clientY - drag.y), x: clientX, y: clientY });
  });
  canvas.addEventListener("pointerup", ({ button }) => {
    if (drag?.moved < 4 && button === 0) select(drag.node?.dataset.key ?? "");
    drag = null;
  });
  canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return; // a plain wheel scrolls the notebook
    event.preventDefault();
    const frame = canvas.getBoundingClientRect();
    camera.zoom(event.deltaY < 0 ? 1.15 : 0.87, event.clientX - frame.left, event.clientY - frame.top);
  }, { passive: false });
  canvas.addEventListener("keydown", (event) => {
    const now = picker.value;
    const go = (key) => () => select(now ? key ?? now : keys[0]);
    const actions = event.shiftKey && event.key.startsWith("Arrow") ? {
      ArrowLeft: () => camera.pan(60, 0),
      ArrowRight: () => camera.pan(-60, 0),
      ArrowUp: () => camera.pan(0, 60),
      ArrowDown: () => camera.pan(0, -60),
    } : {
      ArrowLeft: go(parents.get(now)?.[0]),
      ArrowRight: go(children.get(now)?.[0]),
      ArrowUp: go(keys[keys.indexOf(now) - 1]),
      ArrowDown: go(keys[keys.indexOf(now) + 1]),
      Escape: () => select(""),
      "+": () => camera.zoom(1.25),
      "=": () => camera.zoom(1.25),
      "-": () => camera.zoom(0.8),
      0: () => camera.zoom(0),
    };
    if (!actions[event.key] || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    event.stopPropagation();
    actions[event.key]();
  });
  picker.addEventListener("change", () => select(picker.value));
  for (const button of root.querySelectorAll("[data-zoom]")) {
    button.addEventListener("click", () => camera.zoom(Number(button.dataset.zoom)));
  }

  // The canvas has no size until the notebook shows it.
  let fittedWidth = 0;
  const observer = new ResizeObserver(() => {
    if (!canvas.clientWidth || Math.abs(canvas.clientWidth - fittedWidth) < 30) return;
    fittedWidth = canvas.clientWidth;
    camera.fit(READABLE_SCALE);
    camera.reveal(nodes.get(picker.value || keys.find((key) => !parents.get(key).length) || keys[0]));
  });
  observer.observe(canvas);
  select(picker.dataset.first);
  return () => observer.disconnect();
}
