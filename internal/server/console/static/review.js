// Moving through a review's items by keyboard, and keeping unsent feedback.
if ($("#review")) {
  const current = () => document.activeElement.closest(".item");
  const go = (item) => {
    item?.focus({ preventScroll: true });
    item?.scrollIntoView();
  };

  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.matches("input, textarea")) {
      if (event.key === "Escape" || event.key === "Enter") event.target.closest(".item")?.focus({ preventScroll: true });
      return;
    }
    const items = $$(".item");
    const step = { j: 1, k: -1 }[event.key];
    if (step) return go(items[Math.max(0, items.indexOf(current()) + step)]);
    // As everywhere, a key only moves to the button. Enter presses it.
    const control = $$("[data-item-key]", current() ?? document).find((e) => e.dataset.itemKey === event.key);
    if (!control) return;
    event.preventDefault();
    control.focus({ focusVisible: true });
  });

  on("click", "[data-diff]", (link) => prefer("diff", link.dataset.diff));
  on("click", "[data-sure]", (button, event) => confirm(button.dataset.sure) || event.preventDefault());

  // A decision or another view loads the page again, which must not cost what was typed.
  // The comment goes with any decision, so its draft lasts only until there is one more.
  const drafted = "input[data-item-key], #comment";
  const comments = $$("#review-head .mine").length;
  const draft = (field) => `${location.pathname} ${field.id} ${field.id === "comment" ? comments : ""}`;
  on("input", drafted, (field) => sessionStorage.setItem(draft(field), field.value));
  for (const field of $$(drafted)) field.value ||= sessionStorage.getItem(draft(field)) ?? "";
}
