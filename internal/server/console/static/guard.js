// Keeps a press from acting on something that the reader did not aim at.
if (app.now) {
  // About as long as a double click, and as it takes to notice a change.
  const settleMillis = 500;
  const controls = "form[method=post] :is(button, [type=checkbox], [type=radio]), a[data-final]";

  // Where each control is, and since when.
  let places = new Map();
  const measure = (scrolled) => {
    const now = performance.now();
    const shown = $$(controls).filter((control) => control.checkVisibility());
    places = new Map(shown.map((control) => {
      const { x, y } = control.getBoundingClientRect();
      const old = places.get(nameOf(control));
      const still = old && (scrolled || Math.hypot(x - old.x, y - old.y) < 4);
      return [nameOf(control), { x, y, since: still ? old.since : now }];
    }));
  };
  afterRender(() => measure());
  for (const type of ["change", "toggle"]) addEventListener(type, () => measure(), true);
  new ResizeObserver(() => measure()).observe($(".page"));
  addEventListener("scroll", () => measure(true)); // the reader moved the page, and expects that

  // On a page that has just come into view, or been answered, everything has just appeared.
  const appear = () => {
    places.clear();
    measure();
  };
  addEventListener("pageshow", (event) => event.persisted && appear());
  for (const type of ["visibilitychange", "answered"]) document.addEventListener(type, appear);

  // A press begins when the pointer or the key goes down.
  const longestPressMillis = 5000;
  let pressedAt = -Infinity;
  for (const type of ["pointerdown", "keydown"]) addEventListener(type, (event) => (pressedAt = event.timeStamp), true);

  const guard = (event) => {
    const control = event.target.closest("label")?.control ?? event.target.closest("button, input, a");
    if (!control?.matches(controls)) return;
    // A screen reader clicks with no pointer or key, so the last press may be long past.
    const began = event.timeStamp - pressedAt < longestPressMillis ? pressedAt : event.timeStamp;
    const settled = began - places.get(nameOf(control))?.since >= settleMillis;
    const repeated = (event.detail > 1 && !control.matches("input")) || "sending" in app;
    if (settled && !repeated) {
      if (!control.dataset.confirm || confirm(control.dataset.confirm)) return;
    } else {
      control.animate({ opacity: [0.4, 1] }, settleMillis); // shows that the press was ignored
    }
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("click", guard, true);

  // Browsers take Enter in any field for a press of the form's first button,
  // which here is often Reject. Enter presses only the button that has the focus.
  on("keydown", "form[method=post] :is(input, select, button)", (control, event) => {
    if (event.key === "Enter" && !event.isComposing && (event.repeat || !control.matches("button"))) event.preventDefault();
  });

  app.guarded = "";
}
