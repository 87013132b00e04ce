// Keyboard shortcuts, and selecting rows of the inbox.
{
  const move = (step) => {
    const rows = $$("[data-row]");
    const here = rows.indexOf($("[data-row]", document.activeElement.closest(".row") ?? document.head));
    rows[Math.max(0, Math.min(here + step, rows.length - 1))]?.focus();
  };

  document.addEventListener("keydown", (event) => {
    const typing = event.target.matches("textarea, select, input:not([type=checkbox], [type=radio])");
    if (typing && event.key === "Escape") event.target.blur();
    if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "j" || event.key === "k") return move(event.key === "j" ? 1 : -1);
    if (event.key === "x") return event.target.closest(".row")?.querySelector("[type=checkbox]")?.click();

    const target = $$("[data-key]").find((e) => e.dataset.key === event.key && !e.checked && (e.matches("a") || e.checkVisibility()));
    if (!target) return;
    event.preventDefault();
    // A stray key must decide nothing, so it only moves to the button. Enter presses it.
    if (target.matches("a, [type=button]")) target.click();
    else target.focus({ focusVisible: true });
  });

  const picks = (root) => $$("[name=id]", root);
  const count = () => {
    if (!$("#batch")) return;
    $("#selected").value = $$("#batch [name=id]:checked").length;
    for (const all of $$("[data-all]")) all.checked = picks(all.closest(".group")).every((pick) => pick.checked);
  };
  on("change", "[data-all]", (all) => picks(all.closest(".group")).forEach((pick) => (pick.checked = all.checked)));
  on("change", "#batch", count);
  afterRender(count);
}
