function connectQuiz(root) {
  root.addEventListener("change", ({ target }) => {
    for (const option of target.closest("fieldset").querySelectorAll(".cu-option")) {
      option.querySelector(".cu-callout").hidden = !option.contains(target);
    }
    const right = root.querySelectorAll("[data-right]:checked").length;
    root.querySelector("[data-score]").value = `${right} of ${root.querySelectorAll("fieldset").length} right.`;
  });
}
