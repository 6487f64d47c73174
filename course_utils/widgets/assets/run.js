// Replays a run on its graph, one change of state at a time.
function connectStory(root) {
  const bar = root.querySelector("[data-story]");
  const { steps, looks } = JSON.parse(bar.dataset.story);
  const slider = bar.querySelector("input");
  const paint = () => {
    const done = steps.slice(0, slider.valueAsNumber);
    const states = new Map(done.map(([task, state]) => [task, state]));
    for (const node of root.querySelectorAll(".cu-node")) {
      const [words, colour] = looks[states.get(node.dataset.key) ?? ""];
      node.querySelector(".cu-subtitle").textContent = words;
      node.querySelector(".cu-box").setAttribute("fill", colour);
      for (const box of node.querySelectorAll("rect")) box.setAttribute("stroke", colour);
    }
    bar.querySelector("output").value = `Step ${done.length} of ${steps.length} · ${done.at(-1)?.[2] ?? "nothing has run yet"}`;
  };
  slider.addEventListener("input", paint);
  for (const button of bar.querySelectorAll("[data-step]")) {
    button.addEventListener("click", () => {
      slider.valueAsNumber += Number(button.dataset.step);
      paint();
    });
  }
  paint();
}
