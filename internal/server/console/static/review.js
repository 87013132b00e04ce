// What only a review's page needs. Its keys are in keys.js.
if ($("#review")) {
  on("click", "[data-diff]", (link) => prefer("diff", link.dataset.diff));

  // A review takes no comment once its last change is decided.
  on("click", "[name=decide]", (button, event) => {
    const comment = $("#comment");
    const [, ...items] = button.value.split(" ");
    const ends = items[0] === "rest" || items.length >= comment.form.dataset.pending;
    if (ends && comment.value.trim() && !confirm(comment.form.dataset.unsent)) event.preventDefault();
  });
}
