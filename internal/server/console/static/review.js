// What only a review's page needs. Its keys are in keys.js.
if ($("#review")) {
  on("click", "[data-diff]", (link) => prefer("diff", link.dataset.diff));

  // Feedback that was typed on the review's other pages is kept by drafts.js, and goes along.
  $("#review").addEventListener("formdata", ({ target: form, formData }) => {
    const prefix = `${form.getAttribute("action")} review `;
    for (const [key, value] of Object.entries(sessionStorage)) {
      const name = key.slice(prefix.length);
      if (key.startsWith(prefix) && !formData.has(name)) formData.set(name, JSON.parse(value));
    }
  });

  // A review takes no comment once its last change is decided.
  on("click", "[name=decide]", (button, event) => {
    const comment = $("#comment");
    const [, ...items] = button.value.split(" ");
    const ends = items[0] === "rest" || items.length >= comment.form.dataset.pending;
    if (ends && comment.value.trim() && !confirm(comment.form.dataset.unsent)) event.preventDefault();
  });
}
