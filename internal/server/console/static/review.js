// What only a review's page needs. Its keys are in keys.js.
if ($("#review")) {
  on("click", "[data-diff]", (link) => prefer("diff", link.dataset.diff));

  // Feedback that was typed on the review's other pages is kept by drafts.js, and goes along.
  // So does word of an unsent comment, since a review takes none once its last change is decided.
  $("#review").addEventListener("formdata", ({ target: form, formData }) => {
    if ($("#comment")?.value.trim()) formData.set("unsent", "yes");
    const prefix = `${form.getAttribute("action")} review `;
    for (const [key, value] of Object.entries(sessionStorage)) {
      const name = key.slice(prefix.length);
      if (key.startsWith(prefix) && !formData.has(name)) formData.set(name, JSON.parse(value));
    }
  });

}
