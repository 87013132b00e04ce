// Keeps a press from acting on something that the reader did not aim at.
if (app.now) {
  // About as long as a double click, and as it takes to notice a change.
  const settleMillis = 500;
  const controls = "form[method=post] :is(button, [type=checkbox], [type=radio])";

  // Where each control is, and since when. A live update replaces elements, so
  // a control is known by what it does.
  let places = new Map();
  const nameOf = (control) => [control.form.getAttribute("action"), control.id, control.name, control.value].join("\n");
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

  // A page is sent once: a second press would arrive while the first is being answered.
  let sentAt = -Infinity;
  const answerMillis = 5000;
  on("submit", "form[method=post]", () => (sentAt = performance.now()));

  // On a page that has just come into view, everything has just appeared.
  const appear = () => {
    sentAt = -Infinity;
    places.clear();
    measure();
  };
  addEventListener("pageshow", (event) => event.persisted && appear());
  document.addEventListener("visibilitychange", appear);

  // A press begins when the pointer or the key goes down.
  let pressedAt = -Infinity;
  for (const type of ["pointerdown", "keydown"]) addEventListener(type, (event) => (pressedAt = event.timeStamp), true);

  const guard = (event) => {
    const control = event.target.closest("label")?.control ?? event.target.closest("button, input");
    if (!control?.matches(controls)) return;
    // A screen reader clicks with no pointer or key, so the last press may be long past.
    const began = event.timeStamp - pressedAt < answerMillis ? pressedAt : event.timeStamp;
    const settled = began - places.get(nameOf(control))?.since >= settleMillis;
    const repeated = (event.detail > 1 && control.matches("button")) || performance.now() - sentAt < answerMillis;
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
