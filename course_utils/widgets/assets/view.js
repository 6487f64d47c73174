// Sends a form's values to Python, one request at a time, and shows the HTML that comes back.
function connectForms(root, model) {
  const waiting = new Map();
  const ask = (form) => {
    const name = form.getAttribute("name");
    const busy = waiting.has(name);
    waiting.set(name, busy ? form : null);
    if (busy) return;
    const values = [...form.elements].map((field) => [field.name, field.type === "checkbox" ? field.checked : field.value]);
    model.send({ ...Object.fromEntries(values), form: name });
  };
  const receive = ({ form: name, html }) => {
    if (!waiting.has(name)) return;
    const changedSince = waiting.get(name);
    waiting.delete(name);
    root.querySelector(`[data-answer="${name}"]`).innerHTML = html;
    if (changedSince) ask(changedSince);
  };
  for (const form of root.querySelectorAll("form")) {
    form.addEventListener("input", () => ask(form));
    form.addEventListener("submit", (event) => event.preventDefault());
  }
  model.on("msg:custom", receive);
  return () => model.off("msg:custom", receive);
}

export default {
  render({ model, el }) {
    const root = document.createElement("div");
    root.className = "cu cu-live";
    // JupyterLab would take arrows and letters for its own commands. Saving and running cells stay with it.
    root.addEventListener("keydown", (event) => {
      const isCommand = event.ctrlKey || event.metaKey || event.altKey || (event.shiftKey && event.key === "Enter");
      if (!isCommand && event.key !== "Escape") event.stopPropagation();
    });
    root.innerHTML = model.get("html");
    el.append(root);
    const stopGraph = root.querySelector(".cu-canvas") ? connectGraph(root) : null;
    if (root.querySelector("[data-story]")) connectStory(root);
    if (root.querySelector(".cu-question")) connectQuiz(root);
    const stopForms = connectForms(root, model);
    return () => {
      stopGraph?.();
      stopForms();
    };
  },
};
