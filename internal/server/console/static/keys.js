// Keyboard shortcuts, and selecting rows of the inbox.
//
// No single key decides anything: `a`, `r` and `s` only move to a button, and
// Enter presses it. Nor may a sentence decide, when it is typed with the focus
// outside its box. So a character that is no shortcut, or that comes right after
// `a`, `r` or `s`, counts as typing: it takes the focus off the button, and
// switches the shortcuts off until the typing pauses.
{
  const pauseMillis = 1000;
  let typedAt = -Infinity;
  // The button that a shortcut has moved to, and when.
  let aimed = null;
  let aimedAt = -Infinity;
  const stopTyping = () => (typedAt = aimedAt = -Infinity);

  // The reader's place in a review: the change that last had the focus, the one that the address names, or else the first in view.
  let lastItem = null;
  on("focusin", ".item", (item) => (lastItem = item));
  const currentItem = () => document.activeElement.closest(".item") ?? lastItem ?? $(".item:target") ?? $$(".item").find((item) => item.getBoundingClientRect().bottom > 100);
  on("click", "[data-diff]", (link) => (link.hash = currentItem()?.id ?? ""));

  const move = (step) => {
    const places = $$("[data-row], .item");
    const item = document.activeElement.closest(".item") ?? lastItem;
    const here = places.indexOf(item ?? $("[data-row]", document.activeElement.closest(".row") ?? document.head));
    const otherPage = item && !places[here + step] && $(step > 0 ? "a[rel=next]" : "a[rel=prev]");
    if (otherPage) return otherPage.click();
    const next = places[Math.max(0, Math.min(here + step, places.length - 1))];
    next?.focus();
    if (next?.matches(".item")) next.scrollIntoView();
  };

  const leave = (control) => {
    control.blur();
    (control.closest(".item") ?? $("[data-row]", control.closest(".row") ?? document.head))?.focus({ preventScroll: true });
  };

  const targetOf = (key) => {
    if (key === "x") return document.activeElement.closest(".row")?.querySelector("[type=checkbox]");
    const inItem = $$("[data-item-key]", currentItem() ?? document.head).find((e) => e.dataset.itemKey === key);
    return inItem ?? $$("[data-key]").find((e) => e.dataset.key === key && !e.checked && (e.matches("a") || e.checkVisibility()));
  };

  document.addEventListener("pointerdown", stopTyping);
  document.addEventListener("keydown", (event) => {
    const { key, target: focused, timeStamp: now } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    if (key === "Tab" || key === "Escape") stopTyping();
    if (isTextField(focused)) {
      if (key === "Escape" || (key === "Enter" && focused.closest(".item"))) leave(focused);
      return;
    }
    if (key.length > 1) return;
    const typing = now - typedAt < pauseMillis;
    if (!typing && (key === "j" || key === "k")) return move(key === "j" ? 1 : -1);

    const onAimedButton = nameOf(focused) === aimed && focused.matches("button");
    if (key === " " && !typing && !onAimedButton) return; // it scrolls, ticks or presses, as on any page
    const target = typing || (onAimedButton && now - aimedAt < pauseMillis) ? null : targetOf(key);
    if (!target) {
      typedAt = now;
      if (!focused.matches("button, input")) return;
      event.preventDefault();
      return leave(focused);
    }
    event.preventDefault();
    if (key === "x" || target.matches("a, [type=button]")) return target.click();
    target.focus({ focusVisible: true });
    [aimed, aimedAt] = [nameOf(target), now];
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
