// Keeps what was chosen and typed, in this tab's storage, while a page is loaded anew.
{
  const tickable = (field) => field.matches("[type=checkbox], [type=radio]");
  const read = (field) => (tickable(field) ? field.checked : field.value);
  const write = (field, value) => (field[tickable(field) ? "checked" : "value"] = value);
  const keyOf = (field) => [field.form && new URL(field.form.action).pathname, field.form?.id, field.id || field.name].join(" ");

  // A field marked data-draft is kept for as long as the tab is open, or until it is sent.
  const save = (field) => sessionStorage.setItem(keyOf(field), JSON.stringify(read(field)));
  on("input", "[data-draft]", (field) => $$("[data-draft]", field.form).filter((f) => f.name === field.name).forEach(save));
  for (const field of $$("[data-draft]")) if (keyOf(field) in sessionStorage) write(field, JSON.parse(sessionStorage[keyOf(field)]));

  // All others, and a token that is shown only once, are kept just while the same
  // page comes back: in another language, after signing in, or after a refusal
  // that calls for a reload. A confirmation must be given anew.
  const fields = () => $$("form[method=post] :is(input, select, textarea):not([type=hidden], #confirm), #secret");
  const here = () => [location.pathname, location.search, $("[data-stamp]")?.dataset.stamp].join(" ");
  const inUse = app.now || $("#secret"); // the sign-in page lies between, and leaves them alone
  const keep = () => {
    if (inUse) sessionStorage.kept = JSON.stringify({ page: here(), values: fields().map((field) => [keyOf(field), read(field)]) });
  };
  document.addEventListener("reloading", keep);
  document.addEventListener("answered", () => $("#notice.bad") && keep());
  if (inUse) {
    const { page, values } = JSON.parse(sessionStorage.kept ?? "{}");
    sessionStorage.removeItem("kept");
    const kept = new Map(page === here() ? values : []);
    for (const field of fields()) if (kept.has(keyOf(field))) write(field, kept.get(keyOf(field)));
  }

  on("accepted", "form", (form) => {
    if (form.matches("[action='/sign-out']")) sessionStorage.clear();
    for (const key of ["kept", ...$$("[data-draft=until-sent]", form).map(keyOf)]) sessionStorage.removeItem(key);
  });
}
