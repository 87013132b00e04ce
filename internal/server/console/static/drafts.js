// Every form leads to a new page, which must not cost what was chosen and typed.
if (app.now) {
  const tickable = (field) => field.matches("[type=checkbox], [type=radio]");
  const read = (field) => (tickable(field) ? field.checked : field.value);
  const write = (field, value) => (field[tickable(field) ? "checked" : "value"] = value);
  const pathOf = (form) => new URL(form.action).pathname;
  const keyOf = (field) => `${pathOf(field.form)} ${field.form.id} ${field.id || field.name}`;
  const save = (field) => sessionStorage.setItem(keyOf(field), JSON.stringify(read(field)));

  // A field marked data-draft is kept for as long as the tab is open.
  on("input", "[data-draft]", (field) => $$("[data-draft]", field.form).filter((f) => f.name === field.name).forEach(save));

  // Any other comes back if its form is refused. A confirmation must be given
  // anew, and code, which may hold a secret, is not stored: the gate sends it back.
  const fieldsOf = (root) => $$(":is(input, select, textarea):not([type=hidden], #confirm, .code)", root).filter((f) => f.form?.method === "post");
  on("submit", "form[method=post]", (form) => {
    sessionStorage.sent = JSON.stringify(fieldsOf(form).map((field) => [keyOf(field), read(field)]));
  });
  const sent = new Map(JSON.parse(sessionStorage.sent ?? "[]"));
  sessionStorage.removeItem("sent");
  const refused = $("#notice.bad");

  for (const field of fieldsOf(document)) {
    const key = keyOf(field);
    if (refused && sent.has(key)) {
      write(field, sent.get(key));
      if (field.form.popover) field.form.togglePopover(true);
    } else if (field.dataset.draft === "until-sent" && sent.has(key)) {
      sessionStorage.removeItem(key);
    } else if (key in sessionStorage) {
      write(field, JSON.parse(sessionStorage[key]));
    }
  }
}
